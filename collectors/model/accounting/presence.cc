#include "model/accounting/presence.h"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

#include "model/health/reason.h"
#include "model/health/xid.h"

namespace gputally {
namespace {

constexpr size_t kMaxIntervals = 64;
constexpr size_t kMaxOwners = 32;
// A GPU that hangs stops reporting well before the driver gives up on it.
constexpr Duration kLongestSilence = std::chrono::minutes(2);
// The kernel log can tell of an Xid this long after the job that it killed was found gone.
constexpr Duration kLatestXid = std::chrono::seconds(2);

void AddOwner(std::vector<Owner>& owners, const Owner& owner) {
  if (owners.size() < kMaxOwners && std::ranges::count(owners, owner) == 0) owners.push_back(owner);
}

}  // namespace

void Presence::Note(const Bill& bill) {
  std::vector<Owner> owners;
  in_bill_before_ = std::exchange(in_last_bill_, {});
  bills_ = std::min(bills_ + 1, 2);
  for (const auto& [tenant, charge] : bill.charges) {
    if (charge.processes) AddOwner(owners, tenant.owner);
    if (charge.processes || charge.had_process) AddOwner(in_last_bill_, tenant.owner);
  }
  if (history_.empty() || history_.back().owners != owners)
    history_.push_back({{bill.end, bill.end}, std::move(owners)});
  history_.back().interval.to = bill.end;
  if (history_.size() > kMaxIntervals) history_.pop_front();
}

void Presence::Recall(const Owner& owner, Time came, Time now) {
  recalled_.push_back({owner, came, now});
}

void Presence::ForgetUser(const std::string& user) {
  const auto forget = [&](std::vector<Owner>& owners) {
    for (Owner& owner : owners) owner.ForgetUser(user);
  };
  for (Entry& entry : history_) forget(entry.owners);
  forget(in_last_bill_);
  forget(in_bill_before_);
  for (Recalled& each : recalled_) each.owner.ForgetUser(user);
}

std::vector<Owner> Presence::At(WallTime time) const {
  for (const auto& [interval, owners] : history_ | std::views::reverse) {
    if (interval.from <= time)
      return time - interval.to < kLongestSilence ? owners : std::vector<Owner>();
  }
  return {};
}

std::vector<Owner> Presence::RecalledAt(WallTime time, Moment now) const {
  std::vector<Owner> owners;
  for (const auto& [owner, came, recalled] : recalled_) {
    if (now.WallAt(came) <= time && time - now.WallAt(recalled) < kLongestSilence)
      AddOwner(owners, owner);
  }
  return owners;
}

std::vector<Owner> Presence::Of(const Event& event, Moment now) const {
  const bool is_fault = event.kind == NameOf(EventKind::kFault);
  const bool is_xid = event.kind == NameOf(EventKind::kXid) || (is_fault && event.code != 0);
  if (history_.empty() || event.time < history_.front().interval.from)
    return is_fault || is_xid ? RecalledAt(event.time, now) : std::vector<Owner>();

  if (is_fault && IsMemoryError(event.reason)) {
    // The error came at some time since the previous report; or since the one before, if its count
    // had to be read twice.
    if (bills_ > 1) return in_last_bill_.empty() ? in_bill_before_ : in_last_bill_;
    std::vector<Owner> owners = RecalledAt(event.time, now);
    for (const Owner& owner : in_last_bill_) AddOwner(owners, owner);
    return owners;
  }
  std::vector<Owner> owners = At(event.time);
  // A job's own Xid on an empty GPU is rather that of one which has not been seen yet.
  if (owners.empty() && is_xid && MeaningOf(event.code).cause != XidCause::kApplication)
    return At(event.time - kLatestXid);
  return owners;
}

}  // namespace gputally
