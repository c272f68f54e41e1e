#include "model/inventory/rates.h"

#include <algorithm>
#include <chrono>

namespace gputally {
namespace {

// A report is timed when it arrives, which is too rough for a shorter span.
constexpr Duration kShortestNvLinkSpan = std::chrono::milliseconds(500);

}  // namespace

void Rates::Update(const Tally& tally, Time now) {
  const std::optional<double> seconds = tally.Latest(Reading::kProfiled);
  for (const Reading reading : Readings::Keys()) {
    if (reading <= Reading::kProfiled) continue;
    const std::optional<double> amount = tally.Latest(reading);
    if (!amount || !seconds) {
      profiled_[reading].reset();
    } else if (*seconds > 0) {
      profiled_[reading] = *amount / *seconds;
    }
  }
  const std::optional<double> busy = tally.Latest(Reading::kBusy);
  const std::optional<double> observed = tally.Latest(Reading::kObserved);
  if (!busy || !observed) {
    busy_.reset();
  } else if (*observed > 0) {
    busy_ = *busy / *observed;
  }
  UpdateNvLink(tally, now);
}

void Rates::UpdateNvLink(const Tally& tally, Time now) {
  const std::optional<double> sent = tally[Reading::kNvLinkTransmitted];
  const std::optional<double> received = tally[Reading::kNvLinkReceived];
  if (!sent || !received) {
    nvlink_.reset();
    nvlink_start_.reset();
    return;
  }
  const double bytes = *sent + *received;
  if (nvlink_start_) {
    const auto [start, bytes_then] = *nvlink_start_;
    if (now - start <= kShortestNvLinkSpan) return;
    nvlink_ = (bytes - bytes_then) / Seconds(now - start);
  }
  nvlink_start_ = {now, bytes};
}

}  // namespace gputally
