#include "model/scheduler/scheduler.h"

namespace gputally {

void Scheduler::Follow(const Gpu& gpu) {
  const bool healthy = gpu.healthy();
  for (Pool& pool : pools_) {
    if (pool.holds_gpus()) pool.Follow(gpu, healthy);
  }
}

std::vector<Allocation> Scheduler::TakeAllocations(const GpuReport& report) {
  for (const GpuProcess& process : report.usage.processes) leases_.Follow(process.identity);
  return leases_.TakeAllocations(report.identity.uuid);
}

const Pool* Scheduler::FindPool(std::string_view name) const {
  const auto pool = std::ranges::find(pools_, name, &Pool::name);
  return pool == pools_.end() ? nullptr : &*pool;
}

Scheduler Scheduler::For(const Audience& audience) const {
  Scheduler shown(pools_);
  shown.leases_ = leases_.For(audience);
  shown.queue_ = queue_.For(audience);
  return shown;
}

}  // namespace gputally
