#pragma once

#include <optional>
#include <set>
#include <vector>

#include "model/time.h"

namespace gputally {

// The share of the time since the previous sample in which the GPU was busy.
struct UtilizationSample {
  Duration timestamp;           // Since the Unix epoch.
  std::optional<double> ratio;  // Nothing if the driver's value is impossible.
};

struct BusySpan {
  Duration end;  // Since the Unix epoch.
  double observed = 0;
  double busy = 0;
};

// Sums the driver's utilization samples into busy time. Not thread-safe.
class BusyMeter {
 public:
  struct Result {
    std::vector<BusySpan> spans;
    int invalid = 0;
    bool flowing = false;  // Whether the driver still adds samples.
  };

  // Samples overlap from one read to the next; each is counted once. The first read, and the first
  // after the samples have dried up, only sets the cursor.
  Result Advance(std::vector<UtilizationSample> samples, Duration now);

 private:
  void DropMisdated(std::vector<UtilizationSample>& samples, Duration latest);
  void LearnPeriod(const std::vector<UtilizationSample>& samples);

  std::optional<Duration> cursor_;
  std::set<Duration> misdated_;
  Duration period_ = std::chrono::seconds(1);  // The longest that NVML documents.
};

}  // namespace gputally
