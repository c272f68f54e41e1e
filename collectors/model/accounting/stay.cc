#include "model/accounting/stay.h"

#include <algorithm>
#include <utility>

namespace gputally {

Shares HeldSeconds(const std::vector<Stay>& stays) {
  struct Change {
    Time when;
    int step;
    const Tenant* tenant;
  };
  std::vector<Change> changes;
  changes.reserve(2 * stays.size());
  for (const Stay& stay : stays) {
    changes.push_back({stay.from, 1, &stay.tenant});
    changes.push_back({stay.to, -1, &stay.tenant});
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
  std::map<Tenant, int> open_stays;
  Shares held;
  for (const auto& [when, step, tenant] : changes) {
    Room& room = rooms[tenant->instance];
    if (room.tenants > 0) room.seconds_each += Seconds(when - room.updated) / room.tenants;
    room.updated = when;
    int& open = open_stays[*tenant];
    const bool was_there = open > 0;
    open += step;
    if (was_there == (open > 0)) continue;
    room.tenants += step;
    held[*tenant] -= step * room.seconds_each;
  }
  return held;
}

std::vector<Stay> Without(Stay stay, const std::vector<Stay>& others,
                          const std::function<bool(const Tenant&)>& chosen) {
  std::vector<std::pair<Time, Time>> taken;
  for (const Stay& other : others) {
    if (other.from < other.to && chosen(other.tenant)) taken.emplace_back(other.from, other.to);
  }
  std::ranges::sort(taken);
  std::vector<Stay> parts;
  for (const auto& [from, to] : taken) {
    if (from > stay.from) parts.push_back({stay.tenant, stay.from, std::min(from, stay.to)});
    stay.from = std::max(stay.from, to);
  }
  if (stay.from < stay.to) parts.push_back(std::move(stay));
  return parts;
}

}  // namespace gputally
