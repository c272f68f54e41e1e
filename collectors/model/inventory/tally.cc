#include "model/inventory/tally.h"

namespace gputally {
namespace {

double Growth(Reading reading, double before, double after) {
  if (after >= before) return after - before;
  // These are sums over links, which also fall when just one link starts again.
  const bool summed = reading == Reading::kNvLinkTransmitted || reading == Reading::kNvLinkReceived;
  if (summed && after > before / 2) return 0;
  // Only this counter is narrow enough to wrap. A fall from its upper half is taken for a wrap.
  const bool wrapped = reading == Reading::kPcieReplays && before - after > 0x1p31;
  return wrapped ? after + 0x1p32 - before : after;
}

}  // namespace

void Tally::Update(const Readings& readings) {
  latest_ = readings;
  for (const Reading reading : Readings::Keys()) {
    const std::optional<double>& value = readings[reading];
    if (!value) continue;
    if (KindOf(reading) == ReadingKind::kIncrement) totals_[reading] += *value;
    if (KindOf(reading) == ReadingKind::kHardwareCounter) {
      totals_[reading] += Growth(reading, hardware_[reading], *value);
      hardware_[reading] = *value;
    }
  }
}

void Tally::Suspend(const Readings& readings) {
  for (const Reading reading : Readings::Keys()) {
    if (KindOf(reading) == ReadingKind::kGauge) latest_[reading].reset();
    if (KindOf(reading) == ReadingKind::kIncrement) {
      totals_[reading] += readings[reading].value_or(0);
    }
  }
}

std::optional<double> Tally::operator[](Reading reading) const {
  if (!latest_[reading] || KindOf(reading) == ReadingKind::kGauge) return latest_[reading];
  return totals_[reading];
}

}  // namespace gputally
