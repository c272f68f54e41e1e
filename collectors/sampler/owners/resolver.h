#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/accounting/owner.h"
#include "sampler/owners/pod_names.h"
#include "sampler/owners/process_table.h"
#include "sampler/owners/timing.h"

namespace gputally {

// An account's name, or nothing. May block for ever, and outlive its caller.
using UserLookUp = std::function<std::optional<std::string>(uid_t)>;

// Asks the system's user database. Throws std::runtime_error if the record is too long.
std::optional<std::string> LookUpUser(uid_t uid);

// Users' labels, by uid. The label is empty for a uid that has no name.
LookUpCache<uid_t, std::string> UserNames(const OwnerTiming& timing, UserLookUp look_up);

struct OwnerPaths {
  std::string procfs;
  std::string pod_logs;
  std::string container_logs;
};

// Finds who owns a process, from /proc and the names of Kubernetes' log files. Thread-safe.
class OwnerResolver {
 public:
  explicit OwnerResolver(OwnerPaths paths, OwnerTiming timing = {},
                         UserLookUp look_up = LookUpUser);

  // One identity for each pid, in order. Returns within a fraction of a second even if a read or a
  // user look-up never does. Cheap for a process that was asked about recently. `programs`, if
  // given, is set to the name that each process goes by, which is never published.
  std::vector<ProcessIdentity> Resolve(std::span<const int> pids,
                                       std::vector<std::string>* programs = nullptr);

  // The same for a process that was resolved lately and may have ended since. Does not read /proc.
  ProcessIdentity Recall(int pid);

 private:
  std::vector<ProcessIdentity> Name(std::vector<ProcessFacts> processes, Time deadline);

  Duration wait_limit_;
  ProcessTable processes_;
  LookUpCache<uid_t, std::string> users_;
  PodNames pods_;
};

}  // namespace gputally
