#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/workers.h"
#include "model/accounting/owner.h"
#include "sources/owners/cgroup.h"
#include "sources/owners/timing.h"

namespace gputally {

// What /proc says about a process. All is empty if it is not there.
struct ProcessFacts {
  std::optional<uid_t> uid;
  CgroupPlace placement;
  // As it was at first sight, so an orphan still belongs to the job that started it.
  std::vector<ProcessId> lineage;
  Time first_seen;
};

// A bounded cache of /proc, which is read in the background. A read that never returns costs one
// thread, and its pid is not read again. Thread-safe.
class ProcessTable {
 public:
  static constexpr size_t kMaxLineage = 32;
  static constexpr int kMaxThreads = 64;
  static constexpr size_t kMaxProcesses = 4096;

  ProcessTable(std::string procfs, OwnerTiming timing);

  // Checks that each pid is still the same process, and returns the facts in order. For a pid
  // whose read outlasts the patience, those are the last ones known.
  std::vector<ProcessFacts> Read(std::span<const int> pids);

  size_t size() const;

 private:
  class State;

  std::shared_ptr<State> state_;
  Workers workers_;
};

}  // namespace gputally
