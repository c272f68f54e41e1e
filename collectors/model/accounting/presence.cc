#include "model/accounting/presence.h"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

namespace gputally {
namespace {

constexpr size_t kMaxSpells = 64;
constexpr size_t kMaxOwners = 32;
// A GPU that hangs stops reporting well before the driver gives up on it.
constexpr Duration kLongestSilence = std::chrono::minutes(2);

}  // namespace

void Presence::Note(const Bill& bill) {
  std::vector<Owner> owners;
  for (const auto& [tenant, charge] : bill.charges) {
    if (charge.processes && owners.size() < kMaxOwners &&
        std::ranges::count(owners, tenant.owner) == 0)
      owners.push_back(tenant.owner);
  }
  if (spells_.empty() || spells_.back().owners != owners)
    spells_.push_back({bill.end, bill.end, std::move(owners)});
  spells_.back().to = bill.end;
  if (spells_.size() > kMaxSpells) spells_.pop_front();
}

std::vector<Owner> Presence::At(WallTime time) const {
  for (const Spell& spell : spells_ | std::views::reverse) {
    if (spell.from <= time)
      return time - spell.to < kLongestSilence ? spell.owners : std::vector<Owner>();
  }
  return {};
}

}  // namespace gputally
