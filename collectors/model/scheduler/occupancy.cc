#include "model/scheduler/occupancy.h"

#include <algorithm>
#include <utility>

#include "model/inventory/work.h"

namespace gputally {

Occupancy::Occupancy(const Gpu& gpu, const std::vector<Allocation>& leases,
                     const std::vector<Allocation>& given, Time now)
    : load_(std::max(gpu.load.Recent(now).value_or(gpu.tally[Reading::kUtilization].value_or(1)),
                     VideoLoad(gpu.tally))),
      vacant_(gpu.tally[Reading::kProcesses].has_value() && !gpu.UnexplainedMemory()) {
  for (const Allocation& allocation : given) AddGrantee(allocation);
  for (const Allocation& lease : leases) Add(lease);
  for (const GpuProcess& process : gpu.processes) {
    AddProcess(process, !process.background || gpu.background_work.seen());
  }
}

bool Occupancy::Grantee::Covers(const Owner& owner) const {
  return std::ranges::any_of(allocations,
                             [&](const Allocation& each) { return each.Covers(owner); });
}

void Occupancy::AddGrantee(const Allocation& allocation) {
  const auto same = std::ranges::find_if(grantees_, [&](const Grantee& each) {
    return each.Covers(allocation.owner) || allocation.Covers(each.allocations.front().owner);
  });
  if (same != grantees_.end()) return same->allocations.push_back(allocation);
  grantees_.push_back({.allocations = {allocation}});
  ++users_;
}

void Occupancy::Add(const Allocation& lease) {
  const auto memory = static_cast<double>(lease.memory);
  holders_[lease.process] = {lease.exclusive, memory};
  AddUser(lease.owner);
  ++unstarted_;
  exclusive_ += lease.exclusive ? 1 : 0;
  promised_ += memory;
}

void Occupancy::AddProcess(const GpuProcess& process, bool is_user) {
  bool covered = false;
  for (const ProcessId& ancestor : process.identity.lineage) {
    const auto entry = holders_.find(ancestor);
    if (entry == holders_.end()) continue;
    Holder& holder = entry->second;
    const double taken = std::clamp(holder.untaken, 0.0, process.memory.value_or(0));
    holder.untaken -= taken;
    promised_ -= taken;
    if (!is_user) continue;
    if (!std::exchange(holder.started, true)) --unstarted_;
    if (!std::exchange(covered, true)) ++holder.processes;
  }
  if (!is_user) return;
  vacant_ = false;
  if (!covered) AddUser(process.identity.owner);
}

void Occupancy::AddUser(const Owner& owner) {
  const auto grantee =
      std::ranges::find_if(grantees_, [&](const Grantee& each) { return each.Covers(owner); });
  ++(grantee == grantees_.end() ? users_ : grantee->users);
}

Occupancy::View Occupancy::SeenBy(const std::vector<ProcessId>& lineage, const Owner& owner) const {
  View view{.users = users_,
            .leases = static_cast<int>(holders_.size()),
            .unstarted = unstarted_,
            .promised = promised_};
  // To one step of a job, the job's other processes are users like any other.
  for (const Grantee& grantee : grantees_) {
    if (grantee.Covers(owner)) {
      view.users += grantee.users - 1;
      view.own_allocation = true;
    } else if (view.given_to == nullptr) {
      view.given_to = &grantee.allocations.front().owner;
    }
  }
  int exclusive = exclusive_;
  for (const ProcessId& ancestor : lineage) {
    const auto entry = holders_.find(ancestor);
    if (entry == holders_.end()) continue;
    const Holder& holder = entry->second;
    view.users += holder.processes - 1;
    view.unstarted -= holder.started ? 0 : 1;
    view.promised -= holder.untaken;
    view.own_lease = true;
    --view.leases;
    exclusive -= holder.exclusive ? 1 : 0;
  }
  view.exclusive = exclusive > 0;
  return view;
}

}  // namespace gputally
