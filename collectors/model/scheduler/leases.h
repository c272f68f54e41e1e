#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/accounting/attribution.h"
#include "model/accounting/owner.h"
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

  bool Covers(const std::string& uuid) const;
};

// Which processes have leased which GPUs. Not thread-safe.
class Leases {
 public:
  // A process has one lease at most; a second replaces the first.
  void Grant(Lease lease, Time now);
  void End(int pid, Time now);

  // By pid.
  const std::map<int, Lease>& active() const { return active_; }
  std::vector<const Lease*> On(const std::string& uuid) const;

  // How long the GPU has had at least one lease.
  double LeasedSeconds(const std::string& uuid, Time now) const;

  // When a lease on the GPU last ended.
  std::optional<Time> LastEnd(const std::string& uuid) const;

  // Gives the lease under which the process runs that process's owner. Names can come late, and
  // one job must not turn into two owners.
  void Follow(const ProcessIdentity& process);

  // The leases on a GPU since the previous call, ended ones too.
  std::vector<Allocation> TakeAllocations(const std::string& uuid);

 private:
  struct History {
    int leases = 0;
    Time leased_since;
    double earlier_seconds = 0;
    std::optional<Time> last_end;
    std::deque<Allocation> ended;
  };

  std::map<int, Lease> active_;
  std::map<std::string, History> histories_;
};

}  // namespace gputally
