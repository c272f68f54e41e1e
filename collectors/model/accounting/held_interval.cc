#include "model/accounting/held_interval.h"

#include <algorithm>
#include <utility>

namespace gputally {

Claim ClaimOf(const Allocation& allocation) {
  if (allocation.source == AllocationSource::kLease) return Claim::kTaken;
  return allocation.owner.is_pod() ? Claim::kPod : Claim::kGiven;
}

Shares HeldSeconds(const std::vector<HeldInterval>& intervals) {
  struct Change {
    Time when;
    int step;
    const Tenant* tenant;
  };
  std::vector<Change> changes;
  changes.reserve(2 * intervals.size());
  for (const HeldInterval& interval : intervals) {
    changes.push_back({interval.from, 1, &interval.tenant});
    changes.push_back({interval.to, -1, &interval.tenant});
  }
  std::ranges::sort(changes, {}, &Change::when);

  // `seconds_each` is what a tenant would have if it had been there all along. A tenant's own
  // seconds are how much that grew between its coming and its going.
  struct Room {
    int tenants = 0;
    double seconds_each = 0;
    Time updated;
  };
  std::map<int, Room> rooms;  // By instance.
  std::map<Tenant, int> open_intervals;
  Shares held;
  for (const auto& [when, step, tenant] : changes) {
    Room& room = rooms[tenant->instance];
    if (room.tenants > 0) room.seconds_each += Seconds(when - room.updated) / room.tenants;
    room.updated = when;
    int& open = open_intervals[*tenant];
    const bool was_there = open > 0;
    open += step;
    if (was_there == (open > 0)) continue;
    room.tenants += step;
    held[*tenant] -= step * room.seconds_each;
  }
  return held;
}

std::vector<HeldInterval> Without(HeldInterval interval, const std::vector<HeldInterval>& others,
                                  const std::function<bool(const HeldInterval&)>& chosen) {
  std::vector<std::pair<Time, Time>> taken;
  for (const HeldInterval& other : others) {
    if (other.from < other.to && chosen(other)) taken.emplace_back(other.from, other.to);
  }
  std::ranges::sort(taken);
  std::vector<HeldInterval> parts;
  for (const auto& [from, to] : taken) {
    if (const Time end = std::min(from, interval.to); end > interval.from)
      parts.push_back({interval.tenant, interval.from, end, interval.claim});
    interval.from = std::max(interval.from, to);
  }
  if (interval.from < interval.to) parts.push_back(std::move(interval));
  return parts;
}

std::vector<HeldInterval> WithoutOutranked(const std::vector<HeldInterval>& intervals,
                                           std::vector<HeldInterval> claims) {
  std::erase_if(claims, [](const HeldInterval& each) { return each.claim == Claim::kTaken; });
  std::vector<HeldInterval> kept;
  for (const HeldInterval& interval : intervals) {
    const Tenant& own = interval.tenant;
    const auto outranks = [&](const HeldInterval& other) {
      const int instance = other.tenant.instance;
      return other.claim > interval.claim && other.tenant.job != own.job &&
             (instance == own.instance || instance == kWholeGpu || own.instance == kWholeGpu);
    };
    for (HeldInterval& part : Without(interval, claims, outranks)) kept.push_back(std::move(part));
  }
  return kept;
}

}  // namespace gputally
