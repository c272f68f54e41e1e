#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/audience.h"
#include "model/inventory/devices.h"
#include "model/scheduler/leases.h"
#include "model/scheduler/placement.h"
#include "model/scheduler/pool.h"

namespace gputally {

// A request for a lease.
struct Application {
  uint64_t ticket = 0;  // Names it in the decisions about it. Counted from 1.
  int pid = 0;
  uint32_t uid = 0;
  std::string pool;
  JobRequest job;
  bool wait = false;
};

struct LeaseLimits {
  size_t of_a_user = 256;
  size_t in_all = 2048;
};

// What placement needs to know from the other parts of the node.
struct Surroundings {
  std::map<std::string, std::vector<Allocation>> given;  // By Slurm and the job map, by UUID.
  HostMemory host_memory;
};

struct Decision {
  enum class Kind { kGranted, kWaits, kNoRoom, kOverLimit, kLeaseOfAnotherUser };

  Kind kind = Kind::kGranted;
  Application application;
  Placement placement;  // For kGranted, its suitable GPUs are the leased ones, by number.
};

// A job that has been told that it waits.
struct Waiter {
  Owner owner;
  std::string pool;
  JobRequest job;
  Time since;
  std::vector<int> kept_gpus;  // Their numbers. No job behind it gets them.
};

// Grants leases in order of arrival. Not thread-safe.
class JobQueue {
 public:
  // The readings of a GPU show within this long that a job has left it.
  static constexpr Duration kReadingLag = std::chrono::seconds(2);

  // After a restart: keeps a place for a process that was waiting, until it applies again. Those
  // behind it wait meanwhile.
  void KeepPlace(const ProcessId& process);
  void DropKeptPlaces();

  // Nothing is decided about it, or about those behind it, until it has been identified.
  void Add(Application application, Time now);
  void Identify(uint64_t ticket, const ProcessIdentity& identity);
  void Withdraw(uint64_t ticket);

  // Goes through the queue, and grants what it can. A job is told only once that it waits. The cost
  // grows with the sum of the jobs, the leases and the GPUs' processes.
  std::vector<Decision> Decide(const Devices& devices, const std::vector<Pool>& pools,
                               Leases& leases, const LeaseLimits& limits, Time now,
                               const Surroundings& surroundings);

  bool empty() const { return entries_.empty(); }
  // Whether a job that will not wait is being given a moment more; see kReadingLag.
  bool NeedsAnotherLook() const;
  // In the order of the queue.
  std::vector<Waiter> Waiters() const;
  bool Keeps(int gpu) const;
  size_t CountWaiting() const;
  size_t CountWaiting(std::string_view pool) const;
  // The processes whose places are to outlast a restart, in order.
  std::vector<ProcessId> Places() const;

  // A copy in which others' jobs have no owner, no uid and no pid.
  JobQueue For(const Audience& audience) const;

 private:
  struct Entry {
    Application application;  // With ticket 0, this is only a kept place.
    Time arrival;
    std::optional<Owner> owner;
    bool returned = false;  // It was waiting before a restart.
    bool waits = false;
    std::vector<int> kept_gpus;

    ProcessId process() const;
  };
  class Round;

  std::list<Entry> entries_;
};

}  // namespace gputally
