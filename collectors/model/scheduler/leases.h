#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/owner.h"
#include "model/audience.h"
#include "model/time.h"

namespace gputally {

struct Lease {
  ProcessId process;
  uint32_t uid = 0;
  Owner owner;
  std::vector<std::string> gpus;  // UUIDs.
  uint64_t memory = 0;            // Promised on each of them.
  bool exclusive = false;
  Time start;

  Allocation On(const std::string& uuid) const;
};

// Which processes have leased which GPUs. Not thread-safe.
class Leases {
 public:
  // A process has one lease at most; a second replaces the first.
  void Grant(Lease lease, Time now);
  void End(int pid, Time now);

  // By pid.
  const std::map<int, Lease>& active() const { return active_; }
  // The active leases on a GPU, in order of their pids.
  std::vector<Allocation> On(const std::string& uuid) const;
  size_t CountOn(const std::string& uuid) const;
  size_t CountOf(uint32_t uid) const;

  // How long the GPU has had at least one lease.
  double LeasedSeconds(const std::string& uuid, Time now) const;

  // When a lease on the GPU last ended.
  std::optional<Time> LastEnd(const std::string& uuid) const;

  // If the process runs under a lease, the lease takes that process's owner. A user's or a pod's
  // name may have been found since the grant, and one job must not turn into two owners.
  void Follow(const ProcessIdentity& process);

  // The leases on a GPU since the previous call, ended ones too.
  std::vector<Allocation> TakeAllocations(const std::string& uuid);

  // A copy in which others' leases have no owner, no uid and no real pid.
  Leases For(const Audience& audience) const;
  // Of those that have ended.
  void ForgetUser(const std::string& user);

 private:
  struct History {
    std::set<int> pids;  // Of the active leases.
    Time leased_since;
    double earlier_seconds = 0;
    std::optional<Time> last_end;
    std::deque<Allocation> ended;
  };

  std::map<int, Lease> active_;
  std::map<uint32_t, size_t> counts_;  // By uid.
  std::map<std::string, History> histories_;
};

}  // namespace gputally
