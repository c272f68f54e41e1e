#include "model/accounting/late_names.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

// A process that ended before it could be read belongs to the lease that it descends from.
void AdoptUnknown(BillingPeriod& period) {
  for (GpuProcess& process : period.usage.processes) {
    ProcessIdentity& identity = process.identity;
    if (identity.owner != Owner::Unknown()) continue;
    for (const ProcessId& ancestor : identity.lineage) {
      const auto lease = std::ranges::find(period.allocations, ancestor, &Allocation::process);
      if (lease == period.allocations.end()) continue;
      identity.owner = lease->owner;
      break;
    }
  }
}

}  // namespace

std::vector<BillingPeriod> LateNames::Pass(BillingPeriod period) {
  const Time now = period.reported.steady;
  Learn(period);
  Name(held_.emplace_back(std::move(period)).usage);
  return Release(now - kLongestWaitForName);
}

std::optional<BillingPeriod> LateNames::Present() const {
  if (held_.empty()) return std::nullopt;
  BillingPeriod present = held_.back();
  present.usage.slices.clear();
  std::erase_if(present.usage.processes,
                [](const GpuProcess& each) { return each.identity.provisional; });
  present.joules.reset();
  present.undated_joules = 0;
  return present;
}

void LateNames::Learn(const BillingPeriod& period) {
  // An empty list may be that of an outage, after which the same processes come back.
  if (period.usage.processes.empty()) return;
  const Time now = period.reported.steady;
  for (const GpuProcess& process : period.usage.processes) {
    if (!process.identity.provisional) known_[process.pid].identity = process.identity;
    if (const auto known = known_.find(process.pid); known != known_.end())
      known->second.seen = now;
  }
  std::erase_if(known_,
                [&](const auto& item) { return item.second.seen < now - kLongestWaitForName; });
}

bool LateNames::Name(Usage& usage) const {
  bool all = true;
  for (GpuProcess& process : usage.processes) {
    if (!process.identity.provisional) continue;
    const std::vector<ProcessId>& lineage = process.identity.lineage;
    const auto known = known_.find(process.pid);
    if (known == known_.end()) {
      all = false;
      continue;
    }
    const ProcessIdentity& identity = known->second.identity;
    const bool same = lineage.empty() ||
                      (!identity.lineage.empty() && identity.lineage.front() == lineage.front());
    if (same) process.identity = identity;
    all &= same;
  }
  return all;
}

std::vector<BillingPeriod> LateNames::Release(Time overdue) {
  std::vector<BillingPeriod> released;
  while (!held_.empty()) {
    BillingPeriod& period = held_.front();
    if (!Name(period.usage) && period.reported.steady > overdue) break;
    for (GpuProcess& process : period.usage.processes) {
      if (std::exchange(process.identity.provisional, false)) {
        known_[process.pid] = {process.identity, held_.back().reported.steady};
      }
    }
    AdoptUnknown(period);
    released.push_back(std::move(period));
    held_.pop_front();
  }
  return released;
}

}  // namespace gputally
