#include "model/scheduler/occupancy.h"

#include <algorithm>
#include <utility>

namespace gputally {

Occupancy::Occupancy(const Gpu& gpu, const std::vector<Allocation>& allocations, Time now)
    : load_(gpu.load.Recent(now).value_or(gpu.tally[Reading::kUtilization].value_or(1))) {
  for (const Allocation& allocation : allocations) Add(allocation);
  for (const GpuProcess& process : gpu.processes) {
    bool covered = false;
    for (const ProcessId& ancestor : process.identity.lineage) {
      const auto entry = holders_.find(ancestor);
      if (entry == holders_.end()) continue;
      Holder& holder = entry->second;
      const double taken = std::clamp(holder.untaken, 0.0, process.memory.value_or(0));
      holder.untaken -= taken;
      promised_ -= taken;
      if (!std::exchange(covered, true)) ++holder.processes;
    }
    if (!covered) ++users_;
  }
}

void Occupancy::Add(const Allocation& allocation) {
  const auto memory = static_cast<double>(allocation.memory);
  holders_[allocation.process] = {allocation.exclusive, memory};
  ++users_;
  exclusive_ += allocation.exclusive ? 1 : 0;
  promised_ += memory;
}

Occupancy::View Occupancy::SeenBy(const std::vector<ProcessId>& lineage) const {
  View view{.users = users_, .promised = promised_};
  int exclusive = exclusive_;
  for (const ProcessId& ancestor : lineage) {
    const auto entry = holders_.find(ancestor);
    if (entry == holders_.end()) continue;
    const Holder& holder = entry->second;
    // To one step of a job, the job's other processes are users like any other.
    view.users += holder.processes - 1;
    view.promised -= holder.untaken;
    view.own = true;
    exclusive -= holder.exclusive ? 1 : 0;
  }
  view.exclusive = exclusive > 0;
  return view;
}

}  // namespace gputally
