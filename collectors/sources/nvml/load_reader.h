#pragma once

#include <optional>
#include <vector>

#include "model/inventory/reading.h"
#include "sampler/busy_meter.h"
#include "sampler/sample_clock.h"
#include "sampler/timeline.h"
#include "sources/nvml/board.h"

namespace gputally::nvml {

// Measures one GPU's busy time: from the driver's sample buffer, or failing that from its
// utilization gauge.
class LoadReader {
 public:
  static constexpr Duration kGaugePeriod = std::chrono::milliseconds(100);

  explicit LoadReader(Board& board) : board_(board) {}

  // Whether PollGauge must be called every kGaugePeriod.
  bool polls_gauge() const { return !from_samples_ && gauge_time_; }
  void PollGauge() { ReadGauge(); }

  // Reads the sample buffer if it would otherwise soon overflow.
  void DrainIfOverdue();

  // Reads the buffer and the gauge, and hands over all since the previous call.
  void Read(Readings& readings, Timeline& timeline);

  // Stops measuring until the next Read.
  void Rest();

  // See BusyMeter.
  void ResumeAfter(Duration cursor) {
    meter_.ResumeAfter(cursor);
    from_samples_ = true;  // Or the gauge would count the same time, should the first read fail.
  }
  std::optional<Duration> cursor() const { return meter_.cursor(); }

  const SampleClock& clock() const { return clock_; }

 private:
  struct Span {
    Time middle;
    double observed = 0;
    double busy = 0;
  };

  void Drain();
  std::optional<Utilization> ReadGauge();

  Board& board_;
  SampleClock clock_;
  BusyMeter meter_;
  std::vector<Span> spans_;
  bool from_samples_ = false;
  bool failed_before_ = false;
  std::optional<Time> drain_time_;
  std::optional<Time> gauge_time_;
};

}  // namespace gputally::nvml
