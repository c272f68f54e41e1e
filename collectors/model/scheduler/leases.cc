#include "model/scheduler/leases.h"

#include <algorithm>

namespace gputally {
namespace {

// Ended leases wait for their GPU's next report, which may never come.
constexpr size_t kMaxEnded = 4096;

}  // namespace

Allocation Lease::On(const std::string& uuid) const {
  return {.gpu = uuid,
          .owner = owner,
          .start = start,
          .source = AllocationSource::kLease,
          .process = process,
          .memory = memory,
          .exclusive = exclusive};
}

void Leases::Grant(Lease lease, Time now) {
  const int pid = lease.process.pid;
  End(pid, now);
  for (const std::string& uuid : lease.gpus) {
    History& history = histories_[uuid];
    if (history.pids.empty()) history.leased_since = now;
    history.pids.insert(pid);
  }
  ++counts_[lease.uid];
  active_[pid] = std::move(lease);
}

void Leases::End(int pid, Time now) {
  const auto entry = active_.extract(pid);
  if (entry.empty()) return;
  const Lease& lease = entry.mapped();
  if (--counts_[lease.uid] == 0) counts_.erase(lease.uid);
  for (const std::string& uuid : lease.gpus) {
    History& history = histories_[uuid];
    if (history.pids.erase(pid) == 0) continue;
    if (history.pids.empty()) history.earlier_seconds += Seconds(now - history.leased_since);
    history.last_end = now;
    history.ended.emplace_back(lease.On(uuid)).end = now;
    if (history.ended.size() > kMaxEnded) history.ended.pop_front();
  }
}

std::vector<Allocation> Leases::On(const std::string& uuid) const {
  std::vector<Allocation> allocations;
  if (const auto entry = histories_.find(uuid); entry != histories_.end()) {
    for (const int pid : entry->second.pids) allocations.push_back(active_.at(pid).On(uuid));
  }
  return allocations;
}

size_t Leases::CountOn(const std::string& uuid) const {
  const auto entry = histories_.find(uuid);
  return entry == histories_.end() ? 0 : entry->second.pids.size();
}

size_t Leases::CountOf(uint32_t uid) const {
  const auto entry = counts_.find(uid);
  return entry == counts_.end() ? 0 : entry->second;
}

double Leases::LeasedSeconds(const std::string& uuid, Time now) const {
  const auto entry = histories_.find(uuid);
  if (entry == histories_.end()) return 0;
  const History& history = entry->second;
  return history.earlier_seconds + (history.pids.empty() ? 0 : Seconds(now - history.leased_since));
}

std::optional<Time> Leases::LastEnd(const std::string& uuid) const {
  const auto entry = histories_.find(uuid);
  return entry == histories_.end() ? std::nullopt : entry->second.last_end;
}

void Leases::Follow(const ProcessIdentity& process) {
  if (process.provisional || process.owner == Owner::Unknown()) return;
  for (const ProcessId& ancestor : process.lineage) {
    const auto entry = active_.find(ancestor.pid);
    if (entry == active_.end() || entry->second.process != ancestor) continue;
    entry->second.owner = process.owner;
    return;
  }
}

std::vector<Allocation> Leases::TakeAllocations(const std::string& uuid) {
  std::vector<Allocation> allocations = On(uuid);
  if (const auto entry = histories_.find(uuid); entry != histories_.end()) {
    for (Allocation& ended : entry->second.ended) allocations.push_back(std::move(ended));
    entry->second.ended.clear();
  }
  return allocations;
}

Leases Leases::For(const Audience& audience) const {
  Leases shown;
  int stand_in = 0;
  for (const auto& [pid, lease] : active_) {
    const Lease nameless{.process = {.pid = --stand_in},
                         .gpus = lease.gpus,
                         .memory = lease.memory,
                         .exclusive = lease.exclusive,
                         .start = lease.start};
    shown.Grant(audience.Sees(lease.owner) ? lease : nameless, lease.start);
  }
  for (const auto& [uuid, history] : histories_) {
    History& copy = shown.histories_[uuid];
    copy.leased_since = history.leased_since;
    copy.earlier_seconds = history.earlier_seconds;
    copy.last_end = history.last_end;
  }
  return shown;
}

void Leases::ForgetUser(const std::string& user) {
  for (auto& [uuid, history] : histories_) {
    for (Allocation& ended : history.ended) ended.owner.ForgetUser(user);
  }
}

}  // namespace gputally
