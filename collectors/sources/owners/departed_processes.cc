#include "sources/owners/departed_processes.h"

#include <utility>

namespace gputally {

void DepartedProcesses::AddLateNames(OwnerResolver& resolver, std::vector<GpuProcess>& processes,
                                     Time now) {
  for (const GpuProcess& process : processes) {
    if (!process.running && process.identity.provisional) awaited_.push_back({process, now});
  }
  for (Departed& each : std::exchange(awaited_, {})) {
    each.process.identity = resolver.Recall(each.process.pid);
    if (!each.process.identity.provisional) {
      processes.push_back(std::move(each.process));
    } else if (now - each.left < kLongestWaitForName) {
      awaited_.push_back(std::move(each));
    }
  }
}

}  // namespace gputally
