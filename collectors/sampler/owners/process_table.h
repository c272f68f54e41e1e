#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/accounting/owner.h"
#include "sampler/owners/cgroup.h"
#include "sampler/owners/look_up_cache.h"
#include "sampler/owners/timing.h"

namespace gputally {

// What /proc says about a process. All is empty if it is not there.
struct ProcessFacts {
  std::optional<uid_t> uid;
  std::optional<uid_t> session_uid;  // The user in whose slice it runs, if any.
  std::string program;               // The first word of the name that the process goes by.
  CgroupPlace placement;
  // As it was at first sight, so an orphan still belongs to the job that started it.
  std::vector<ProcessId> lineage;
  Time first_seen;
  bool awaited = false;  // There is no uid because the read has yet to end.
};

// A cache of /proc. Thread-safe.
class ProcessTable {
 public:
  static constexpr size_t kMaxLineage = 32;
  static constexpr int kMaxThreads = 64;
  static constexpr size_t kMaxProcesses = 65536;

  ProcessTable(std::string procfs, OwnerTiming timing);

  // Checks that each pid is still the same process, and returns the facts in order. For a pid
  // whose read takes too long, those are the last ones known.
  std::vector<ProcessFacts> Read(std::span<const int> pids);

  // What was last read, however long ago the process ended.
  ProcessFacts Recall(int pid) const { return cache_.Peek(pid).facts; }

  size_t size() const { return cache_.size(); }

 private:
  struct Record {
    ProcessFacts facts;
    Time last_alive;
    Time described;         // When the uid and the cgroups were last read.
    int next_ancestor = 0;  // 0 once the lineage is whole.
  };
  using Cache = LookUpCache<int, Record>;
  class Reader;

  Cache cache_;
};

}  // namespace gputally
