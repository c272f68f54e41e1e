#include "sources/nvml/energy_reader.h"

#include <cmath>
#include <utility>

#include "sources/nvml/counter_reader.h"
#include "sources/nvml/scalars.h"

namespace gputally::nvml {
namespace {

constexpr Duration kLongestPowerSpan = std::chrono::seconds(2);
constexpr double kTolerance = 0.05;
// Above twice the summed power and this much, a rise of the counter is suspect.
constexpr double kSlackJoules = 200;
constexpr double kMaxMillijoules = 0x1p53;

}  // namespace

double EnergyReader::PollPower() {
  watts_ =
      Scaled(board_.Within(board_.Get(board_.nvml().DeviceGetPowerUsage), kMaxMilliwatts), 0.001);
  const Time now = Clock::now();
  const auto span = now - std::exchange(power_time_, now);
  const bool resuming = std::exchange(resuming_, false);
  if (!watts_ || (span > kLongestPowerSpan && !resuming)) {
    power_agrees_ = false;
    return 0;
  }
  const double joules = *watts_ * Seconds(span);
  since_report_ += joules;
  since_counter_ += joules;
  return joules;
}

std::optional<EnergyReading> EnergyReader::Read(bool exact) {
  EnergyReading reading{.estimate = std::exchange(since_report_, 0)};
  if (exact || !(power_agrees_ || refused_)) {
    const double summed = std::exchange(since_counter_, 0);
    const std::optional<double> before = std::exchange(counter_, ReadCounter(summed));
    power_agrees_ =
        before && counter_ && std::abs(*counter_ - *before - summed) < kTolerance * summed;
    refused_ = board_.last_result() == kNotSupported || board_.last_result() == kNoPermission;
    reading.counter = counter_;
    reading.read_at = Clock::now();
    reading.after_failure = std::exchange(failed_, !counter_);
  }
  if (!reading.counter && !watts_ && reading.estimate == 0) return std::nullopt;
  return reading;
}

std::optional<double> EnergyReader::ReadCounter(double expected_rise) {
  const auto read = [&]() -> std::optional<double> {
    const auto millijoules =
        board_.Get<unsigned long long>(board_.nvml().DeviceGetTotalEnergyConsumption);
    // A board that can answer has used some energy, even if it has just been reset.
    if (millijoules == 0U) {
      board_.CountInvalid();
      return std::nullopt;
    }
    return Scaled(board_.Within(millijoules, kMaxMillijoules), 0.001);
  };
  const std::optional<double> joules = read();
  if (!joules) return std::nullopt;
  // EnergyMeter holds back a fall and an impossible rise, but bills a possible one at once.
  const bool suspect =
      !counter_ || (watts_ && *joules - *counter_ > 2 * expected_rise + kSlackJoules);
  return suspect ? Recheck(board_, *joules, read) : joules;
}

}  // namespace gputally::nvml
