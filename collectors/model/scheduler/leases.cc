#include "model/scheduler/leases.h"

#include <algorithm>

namespace gputally {
namespace {

// Ended leases wait for their GPU's next report, which may never come.
constexpr size_t kMaxEnded = 256;

}  // namespace

bool Lease::Covers(const std::string& uuid) const {
  return std::ranges::find(gpus, uuid) != gpus.end();
}

void Leases::Grant(Lease lease, Time now) {
  const int pid = lease.process.pid;
  End(pid, now);
  for (const std::string& uuid : lease.gpus) {
    History& history = histories_[uuid];
    if (history.leases++ == 0) history.leased_since = now;
  }
  active_[pid] = std::move(lease);
}

void Leases::End(int pid, Time now) {
  const auto entry = active_.extract(pid);
  if (entry.empty()) return;
  const Lease& lease = entry.mapped();
  for (const std::string& uuid : lease.gpus) {
    History& history = histories_[uuid];
    if (--history.leases == 0) history.earlier_seconds += Seconds(now - history.leased_since);
    history.last_end = now;
    history.ended.push_back({lease.owner, lease.start, now});
    if (history.ended.size() > kMaxEnded) history.ended.pop_front();
  }
}

std::vector<const Lease*> Leases::On(const std::string& uuid) const {
  std::vector<const Lease*> leases;
  for (const auto& [pid, lease] : active_) {
    if (lease.Covers(uuid)) leases.push_back(&lease);
  }
  return leases;
}

double Leases::LeasedSeconds(const std::string& uuid, Time now) const {
  const auto entry = histories_.find(uuid);
  if (entry == histories_.end()) return 0;
  const History& history = entry->second;
  return history.earlier_seconds + (history.leases > 0 ? Seconds(now - history.leased_since) : 0);
}

std::optional<Time> Leases::LastEnd(const std::string& uuid) const {
  const auto entry = histories_.find(uuid);
  return entry == histories_.end() ? std::nullopt : entry->second.last_end;
}

void Leases::Follow(const ProcessIdentity& process) {
  for (const ProcessId& ancestor : process.lineage) {
    const auto entry = active_.find(ancestor.pid);
    if (entry == active_.end() || entry->second.process != ancestor) continue;
    entry->second.owner = process.owner;
    return;
  }
}

std::vector<Allocation> Leases::TakeAllocations(const std::string& uuid) {
  std::vector<Allocation> allocations;
  for (const Lease* lease : On(uuid)) allocations.push_back({lease->owner, lease->start});
  if (const auto entry = histories_.find(uuid); entry != histories_.end()) {
    for (Allocation& ended : entry->second.ended) allocations.push_back(std::move(ended));
    entry->second.ended.clear();
  }
  return allocations;
}

}  // namespace gputally
