#include "model/accounting/arrears.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace gputally {
namespace {

constexpr size_t kMaxStays = 256;

}  // namespace

void Arrears::Note(const std::vector<Stay>& stays) {
  for (const Stay& stay : stays) billed_.push_back({{stay.tenant.instance}, stay.from, stay.to});
  std::ranges::sort(billed_, {},
                    [](const Stay& stay) { return std::tuple(stay.tenant.instance, stay.from); });
  std::vector<Stay> merged;
  // To stay bounded, it takes the oldest gaps for billed.
  size_t excess = billed_.size() - std::min(billed_.size(), kMaxStays + stays.size());
  for (Stay& stay : billed_) {
    const bool follows = !merged.empty() && merged.back().tenant == stay.tenant;
    const bool touches = follows && stay.from <= merged.back().to;
    if (touches || (follows && excess > 0)) {
      merged.back().to = std::max(merged.back().to, stay.to);
      if (!touches) --excess;
    } else {
      merged.push_back(std::move(stay));
    }
  }
  billed_ = std::move(merged);
}

std::vector<Stay> Arrears::Find(std::span<const Allocation> allocations, Time until) const {
  std::vector<Stay> owed;
  for (const Allocation& each : allocations) {
    if (each.source == AllocationSource::kLease || !each.start) continue;
    const auto overlaps = [&](const Tenant& tenant) {
      return each.instance == kWholeGpu || tenant.instance == each.instance;
    };
    const Stay whole{{each.instance, each.owner}, *each.start, std::min(each.end, until)};
    for (Stay& gap : Without(whole, billed_, overlaps)) {
      if (gap.from < gap.to) owed.push_back(std::move(gap));
    }
  }
  return owed;
}

}  // namespace gputally
