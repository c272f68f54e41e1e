#include "sampler/power_meter.h"

#include <utility>

namespace gputally {
namespace {

constexpr Duration kLongestPowerSpan = std::chrono::seconds(2);
// A rise of the counter above twice the summed power and this much is suspect.
constexpr double kSlackJoules = 200;

}  // namespace

double PowerMeter::Add(std::optional<double> watts, Time now) {
  watts_ = watts;
  const auto span = now - std::exchange(power_time_, now);
  const bool resuming = std::exchange(resuming_, false);
  if (!watts || (span > kLongestPowerSpan && !resuming)) {
    counter_due_ = true;
    return 0;
  }
  const double joules = *watts * Seconds(span);
  reading_.estimate += joules;
  since_counter_ += joules;
  return joules;
}

bool PowerMeter::IsCounterDue(Time now, Duration pace) const {
  return (counter_due_ && !refused_) || counter_time_ <= now - pace;
}

// EnergyMeter holds back a fall and an impossible rise, but bills a possible one at once.
bool PowerMeter::IsSuspect(double counter) const {
  return !counter_ || (watts_ && counter - *counter_ > 2 * since_counter_ + kSlackJoules);
}

void PowerMeter::SetCounter(std::optional<double> counter, bool refused, Time now) {
  counter_due_ = !counter || counter < counter_ || IsSuspect(*counter);
  reading_.after_failure = counter_time_ && !counter_;
  reading_.counter = counter_ = counter;
  reading_.read_at = counter_time_ = now;
  since_counter_ = 0;
  refused_ = refused;
}

std::optional<EnergyReading> PowerMeter::Take() {
  const EnergyReading reading = std::exchange(reading_, {});
  if (!reading.counter && !watts_ && reading.estimate == 0) return std::nullopt;
  return reading;
}

}  // namespace gputally
