#pragma once

#include <optional>
#include <set>
#include <vector>

#include "model/time.h"

namespace gputally {

// The longest period of samples that NVML documents.
inline constexpr Duration kLongestSample = std::chrono::seconds(1);

// The share of the time since the previous sample in which the GPU was busy.
struct UtilizationSample {
  Duration timestamp;           // On the driver's clock: see SampleClock.
  std::optional<double> ratio;  // Nothing if the driver's value is impossible.
};

// The driver rounds each sample down to a whole percent, so on average the truth is half a point
// more. 0 and 100 are nearly always exact: an idle GPU, and a saturated one.
constexpr double RatioOfSample(double percent) {
  return (percent >= 1 && percent <= 99 ? percent + 0.5 : percent) / 100;
}

struct BusySpan {
  Duration end;  // On the driver's clock.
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
  // after the samples have dried up, only sets the cursor. `now` is on the driver's clock.
  Result Advance(std::vector<UtilizationSample> samples, Duration now);

  // The time of the last sample counted. Another meter can go on from there.
  std::optional<Duration> cursor() const { return cursor_; }
  void ResumeAfter(Duration cursor) { cursor_ = cursor; }

 private:
  void DropMisdated(std::vector<UtilizationSample>& samples, Duration latest);
  void LearnPeriod(const std::vector<UtilizationSample>& samples);

  std::optional<Duration> cursor_;
  std::set<Duration> misdated_;
  Duration period_ = kLongestSample;
};

}  // namespace gputally
