#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/host/memory.h"
#include "model/scheduler/occupancy.h"

namespace gputally {

struct JobRequest {
  size_t gpus = 1;
  uint64_t memory = 0;  // On each GPU.
  bool exclusive = false;
  // UUIDs, or their beginnings, that the job may use; nothing if it may use any.
  std::optional<std::vector<std::string>> visible;
  // The caller and its ancestors, whose own leases do not stand in its way.
  std::vector<ProcessId> lineage;

  // `gputally test` takes all the GPUs that it can get, unhealthy ones too. It looks for processes
  // itself, since one that has just left may still be listed here.
  bool is_test = false;
  bool is_unbilled = false;
  std::string ending_job;  // For Slurm's epilog: a job whose GPUs count as the test's own.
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
  kGivenAway,
  kInUse,
  kMemoryTaken,
  kAwaited,
};

struct Rejection {
  const Gpu* gpu = nullptr;
  Obstacle obstacle = Obstacle::kNotVisible;
  double bytes = 0;  // The total for kTooSmall; what is left for kMemoryTaken.
  Owner holder;      // For kGivenAway.
};

// Points into Devices.
struct Placement {
  std::vector<const Gpu*> suitable;  // Best first.
  std::vector<Rejection> rejections;

  // Whether enough GPUs are there at all, whatever their state.
  bool IsPossible(const JobRequest& request) const;

  // The GPUs to keep for the job, if it can start as soon as other jobs have ended. If it needs a
  // broken GPU too there are none, so that it holds up nobody.
  std::vector<const Gpu*> Awaited(const JobRequest& request) const;
};

// A GPU that a job might get.
struct Candidate {
  const Gpu* gpu = nullptr;
  Occupancy occupancy;
  bool awaited = false;  // It is kept for a job that came earlier.
};

// `owner` is the caller's. GPUs with unified memory draw on `host_memory`.
Placement Place(const std::vector<Candidate*>& candidates, const JobRequest& request,
                const Owner& owner, const HostMemory& host_memory);

}  // namespace gputally
