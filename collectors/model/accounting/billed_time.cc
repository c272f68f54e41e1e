#include "model/accounting/billed_time.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace gputally {
namespace {

constexpr size_t kMaxBilledIntervals = 256;

}  // namespace

void BilledTime::Note(const std::vector<HeldInterval>& intervals) {
  for (const HeldInterval& interval : intervals)
    billed_.push_back({{interval.tenant.instance}, interval.from, interval.to});
  std::ranges::sort(billed_, {}, [](const HeldInterval& interval) {
    return std::tuple(interval.tenant.instance, interval.from);
  });
  std::vector<HeldInterval> merged;
  // To stay bounded, it takes the oldest gaps for billed.
  size_t excess = billed_.size() - std::min(billed_.size(), kMaxBilledIntervals + intervals.size());
  for (HeldInterval& interval : billed_) {
    const bool follows = !merged.empty() && merged.back().tenant == interval.tenant;
    const bool touches = follows && interval.from <= merged.back().to;
    if (touches || (follows && excess > 0)) {
      merged.back().to = std::max(merged.back().to, interval.to);
      if (!touches) --excess;
    } else {
      merged.push_back(std::move(interval));
    }
  }
  billed_ = std::move(merged);
}

std::vector<HeldInterval> BilledTime::Unbilled(std::span<const Allocation> allocations, Time from,
                                               Time until) const {
  std::vector<HeldInterval> owed;
  for (const Allocation& each : allocations) {
    if (each.source == AllocationSource::kLease || !each.start) continue;
    const auto overlaps = [&](const HeldInterval& billed) {
      return each.instance == kWholeGpu || billed.tenant.instance == each.instance;
    };
    const HeldInterval whole{{each.instance, each.owner, each.job},
                             std::max(*each.start, from),
                             std::min(each.end, until),
                             ClaimOf(each)};
    for (HeldInterval& part : Without(whole, billed_, overlaps)) owed.push_back(std::move(part));
  }
  return WithoutOutranked(owed, owed);
}

}  // namespace gputally
