#pragma once

#include <optional>

#include "model/inventory/tally.h"
#include "model/time.h"

namespace gputally {

// Seconds in which a GPU was slowed. The causes can overlap, and an old board may tell none.
struct Throttling {
  double seconds = 0;
  double power_capped = 0;
  double overheated = 0;
  double power_braked = 0;
};

// Measures for how long one GPU is slowed. It goes by the driver's timer for each reason. Where
// that is missing, stands still or is seldom read, it goes by the gauge that says whether the
// reason holds now. Not thread-safe.
class ThrottleMeter {
 public:
  // Call after each report in which the GPU answered. Returns what that report adds.
  Throttling Update(const Tally& tally, Time now);
  // The GPU has stopped answering, so its next gauges say nothing of the time until then.
  void Interrupt() { last_update_.reset(); }

 private:
  double SecondsOf(Reading timer, Reading gauge, const Tally& tally, double period);

  std::optional<Time> last_update_;
  Readings timers_;  // As of the previous report.
  // By timer: the seconds that were taken from the gauge since the timer last rose.
  EnumArray<Reading, double> from_gauge_;
};

}  // namespace gputally
