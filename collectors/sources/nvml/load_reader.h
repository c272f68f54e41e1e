#pragma once

#include <optional>
#include <vector>

#include "model/accounting/timeline.h"
#include "model/devices/busy_meter.h"
#include "model/devices/reading.h"
#include "model/devices/sample_clock.h"
#include "sources/nvml/board.h"

namespace gputally::nvml {

// Measures one GPU's busy time: from the driver's sample buffer, or failing that from its
// utilization gauge.
class LoadReader {
 public:
  static constexpr Duration kGaugePeriod = std::chrono::milliseconds(100);
  // The buffer holds 14 s.
  static constexpr Duration kLongestIdleWait = std::chrono::seconds(10);

  explicit LoadReader(Board& board) : board_(board) {}

  // Whether PollGauge must be called every kGaugePeriod.
  bool polls_gauge() const { return !from_samples_ && gauge_time_; }
  void PollGauge();

  // Reads the sample buffer if it would otherwise soon overflow.
  void DrainIfOverdue();

  // Reads the buffer and the gauge, and hands over all since the previous call. While the GPU is
  // idle, and the buffer was read less than `may_wait` ago, that is left for a later call: the time
  // counts as observed now, and any work in it then.
  void Read(Readings& readings, Timeline& timeline, Duration may_wait);
  // Whether the latest Read found no sign of work.
  bool idle() const { return idle_; }

  // Stops measuring until the next Read.
  void Rest();

  // See BusyMeter.
  void ResumeAfter(Duration cursor) {
    meter_.ResumeAfter(cursor);
    from_samples_ = true;  // Or the gauge would count the same time, should the first read fail.
  }
  std::optional<Duration> cursor() const;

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
  bool idle_ = false;
  Duration observed_ahead_{0};  // Counted already, though its samples are not yet read.
  Time waited_until_;           // The end of that time.
  std::optional<Time> drain_time_;
  std::optional<Time> gauge_time_;
};

}  // namespace gputally::nvml
