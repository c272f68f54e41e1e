#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/accounting/owner.h"
#include "sources/owners/pod_names.h"
#include "sources/owners/process_table.h"
#include "sources/owners/timing.h"
#include "sources/owners/user_names.h"

namespace gputally {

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

  Duration patience_;
  ProcessTable processes_;
  UserNames users_;
  PodNames pods_;
};

}  // namespace gputally
