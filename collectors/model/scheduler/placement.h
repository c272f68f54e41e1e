#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/node.h"

namespace gputally {

struct JobRequest {
  size_t gpus = 1;
  uint64_t memory = 0;  // On each GPU.
  bool exclusive = false;
  // UUIDs, or their beginnings, that the job may use; nothing if it may use any.
  std::optional<std::vector<std::string>> visible;
  // The caller and its ancestors, whose own leases do not stand in its way.
  std::vector<ProcessId> lineage;
};

enum class Obstacle {
  // No wait will help.
  kNotVisible,
  kTooSmall,
  // Until an operator acts.
  kUnhealthy,
  kMigMode,
  kProhibited,
  kMemoryUnknown,
  kProcessesUnknown,
  // Until other jobs end.
  kLeasedExclusively,
  kInUse,
  kMemoryTaken,
  kAwaited,
};

struct Rejection {
  const Gpu* gpu = nullptr;
  Obstacle obstacle = Obstacle::kNotVisible;
  double bytes = 0;  // The total for kTooSmall; what is left for kMemoryTaken.
};

// Points into the node.
struct Placement {
  std::vector<const Gpu*> suitable;  // Best first.
  std::vector<Rejection> rejections;

  // Whether enough GPUs are there at all, whatever their state.
  bool IsPossible(const JobRequest& request) const;

  // What the job waits for, if the end of other jobs is all that it needs; else nothing, so that a
  // job that needs a broken GPU holds up nobody.
  std::vector<std::string> Awaited(const JobRequest& request) const;
};

// Judges each GPU of the pool. Those in `awaited` are kept for jobs that came earlier.
Placement Place(const Node& node, const Pool& pool, const JobRequest& request,
                const std::set<std::string>& awaited, Time now);

}  // namespace gputally
