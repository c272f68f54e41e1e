#include "model/inventory/counter_filter.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

using enum Reading;

// A true rise above these is not lost, only counted one read later.
constexpr double kFewEvents = 64;
constexpr double kFewBytes = 0x1p30;
constexpr double kClockSlackSeconds = 1;
constexpr double kMostMemoryErrorsAtFirst = 0x1p24;

bool CountsSeconds(Reading reading) {
  return reading >= kSwPowerCapTime && reading <= kHwPowerBrakeTime;
}

bool CountsBytes(Reading reading) {
  return reading == kNvLinkTransmitted || reading == kNvLinkReceived;
}

bool CountsMemoryErrors(Reading reading) {
  return reading >= kEccCorrected && reading <= kRetiredDoubleBit;
}

}  // namespace

GpuReport CounterFilter::Apply(GpuReport report, Time now) {
  if (report.condition != GpuCondition::kAnswering) return report;
  int dropped = 0;
  const auto filter = [&](Readings& readings, Counters& counters) {
    for (const Reading reading : Readings::Keys()) {
      std::optional<double>& value = readings[reading];
      if (!value || KindOf(reading) != ReadingKind::kHardwareCounter) continue;
      Counter& counter = counters[reading];
      if (!report.repeated[reading] && counter.Read(reading, *value, now)) ++dropped;
      value = counter.accepted;
    }
  };
  filter(report.readings, board_);
  for (auto& [link, readings] : report.links) filter(readings, links_[link]);

  std::optional<double>& invalid = report.readings[kInvalidReadings];
  if (dropped > 0) invalid = invalid.value_or(0) + dropped;
  return report;
}

bool CounterFilter::Counter::Read(Reading reading, double value, Time now) {
  bool refuted = false;
  if (const std::optional<double> earlier = std::exchange(doubted, std::nullopt)) {
    // A true value is one that the counter goes on from. After a false fall it is back where it
    // was.
    const bool back = accepted && *earlier < *accepted && value >= *accepted;
    refuted = back || value < *earlier;
    if (!refuted) Accept(*earlier, now);
  }
  if (IsOrdinary(reading, value, now)) {
    Accept(value, now);
  } else {
    doubted = value;
  }
  return refuted;
}

bool CounterFilter::Counter::IsOrdinary(Reading reading, double value, Time now) const {
  // The first page must show the counters, so the driver child checks a first value on the spot.
  if (!accepted) return !CountsMemoryErrors(reading) || value <= kMostMemoryErrorsAtFirst;
  const double rise = value - *accepted;
  if (rise < 0) return false;
  if (CountsSeconds(reading)) return rise <= Seconds(now - accepted_at) + kClockSlackSeconds;
  return rise <= (CountsBytes(reading) ? kFewBytes + 2 * last_rise : kFewEvents);
}

void CounterFilter::Counter::Accept(double value, Time now) {
  last_rise = std::max(0.0, value - accepted.value_or(value));
  accepted = value;
  accepted_at = now;
}

}  // namespace gputally
