#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "model/inventory/devices.h"
#include "model/scheduler/job_queue.h"
#include "model/scheduler/leases.h"
#include "model/scheduler/pool.h"

namespace gputally {

// Hands out devices: for one request from a pool's balancer, or for a whole job by a lease. Not
// thread-safe.
class Scheduler {
 public:
  explicit Scheduler(std::vector<Pool> pools) : pools_(std::move(pools)) {}

  // Call when a GPU has appeared, or its health may have changed.
  void Follow(const Gpu& gpu);
  // Call when GPUs may have gone, or have been renumbered.
  void Prune(const std::vector<Gpu>& gpus) {
    for (Pool& pool : pools_) pool.Prune(gpus);
  }

  // These two take a pool that exists, and a position in Pool::devices.
  std::optional<size_t> Next(std::string_view pool) { return BalancerOf(pool).Next(); }
  void MarkBusy(std::string_view pool, size_t device, Duration busy) {
    BalancerOf(pool).MarkBusy(device, busy);
  }

  // See JobQueue.
  void KeepPlace(const ProcessId& process) { queue_.KeepPlace(process); }
  void DropKeptPlaces() { queue_.DropKeptPlaces(); }
  void Apply(Application application, Time now) { queue_.Add(std::move(application), now); }
  void Identify(uint64_t ticket, const ProcessIdentity& identity) {
    queue_.Identify(ticket, identity);
  }
  void Withdraw(uint64_t ticket) { queue_.Withdraw(ticket); }
  std::vector<Decision> Decide(const Devices& devices, const LeaseLimits& limits, Time now,
                               const Surroundings& surroundings = {}) {
    return queue_.Decide(devices, pools_, leases_, limits, now, surroundings);
  }

  // For a lease that was granted before a restart.
  void RestoreLease(Lease lease, Time now) { leases_.Grant(std::move(lease), now); }
  void EndLease(int pid, Time now) { leases_.End(pid, now); }
  // The leases that were on the GPU in the report's period, for accounting.
  std::vector<Allocation> TakeAllocations(const GpuReport& report);

  // See the methods of Node with these names.
  Scheduler For(const Audience& audience) const;
  void ForgetUser(const std::string& user) { leases_.ForgetUser(user); }

  const std::vector<Pool>& pools() const { return pools_; }
  const Pool* FindPool(std::string_view name) const;
  const Leases& leases() const { return leases_; }
  const JobQueue& queue() const { return queue_; }

 private:
  Balancer& BalancerOf(std::string_view pool) {
    return std::ranges::find(pools_, pool, &Pool::name)->balancer();
  }

  std::vector<Pool> pools_;
  Leases leases_;
  JobQueue queue_;
};

}  // namespace gputally
