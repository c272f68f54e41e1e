#include "model/devices/energy_meter.h"

#include <algorithm>

namespace gputally {
namespace {

constexpr double kMaxWatts = 10'000;
constexpr double kSlackJoules = 3.6e6;

}  // namespace

EnergyMeter::Step EnergyMeter::Advance(const EnergyReading& reading, Time now) {
  Step step{.joules = reading.estimate};
  if (!reading.counter) {
    ahead_ += reading.estimate;
  } else {
    const double growth = counter_ ? *reading.counter - *counter_ : 0;
    step.reset = growth < 0;
    step.invalid = growth > kMaxWatts * Seconds(now - counter_time_) + kSlackJoules;
    if (!counter_ || step.reset || step.invalid) {
      ahead_ = 0;
    } else {
      step.joules = std::max(0.0, growth - ahead_);
      ahead_ = std::max(0.0, ahead_ - growth);
    }
    // A value that was too high must not make the next, true one look like a reset.
    counter_ = step.invalid ? std::nullopt : reading.counter;
    counter_time_ = now;
  }
  total_ += step.joules;
  return step;
}

}  // namespace gputally
