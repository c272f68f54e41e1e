#include "model/inventory/throttle_meter.h"

#include <algorithm>
#include <utility>

namespace gputally {

Throttling ThrottleMeter::Update(const Tally& tally, Time now) {
  using enum Reading;
  const double period = Seconds(now - std::exchange(last_update_, now).value_or(now));
  Throttling added{
      .power_capped = SecondsOf(kSwPowerCapTime, kThrottledSwPowerCap, tally, period),
      .overheated = std::max(SecondsOf(kSwThermalTime, kThrottledSwThermal, tally, period),
                             SecondsOf(kHwThermalTime, kThrottledHwThermal, tally, period)),
      .power_braked = SecondsOf(kHwPowerBrakeTime, kThrottledHwPowerBrake, tally, period)};
  // A hardware slowdown is heat or the power brake, and an old board does not tell which.
  const bool has_no_cause = tally[kThrottledHwSlowdown] == 1 && tally[kThrottledHwThermal] != 1 &&
                            tally[kThrottledHwPowerBrake] != 1;
  added.seconds = std::max(
      {added.power_capped, added.overheated, added.power_braked, has_no_cause ? period : 0});
  return added;
}

double ThrottleMeter::SecondsOf(Reading timer, Reading gauge, const Tally& tally, double period) {
  const std::optional<double> total = tally[timer];
  const std::optional<double> before = std::exchange(timers_[timer], total);
  if (before && total > before)
    return std::max(0.0, *total - *before - std::exchange(from_gauge_[timer], 0));
  const double seconds = tally[gauge] == 1 ? period : 0;
  from_gauge_[timer] = before ? from_gauge_[timer] + seconds : 0;
  return seconds;
}

}  // namespace gputally
