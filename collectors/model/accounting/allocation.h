#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/accounting/owner.h"
#include "model/time.h"

namespace gputally {

enum class AllocationSource { kLease, kJobMap };

// A GPU that a scheduler has given to an owner, who holds it whether or not a process opens it.
struct Allocation {
  std::string gpu;  // A UUID, or the GPU's number.
  int instance = kWholeGpu;
  Owner owner;
  std::optional<Time> start;  // Nothing if the source tells only of the present.
  Time end = Time::max();
  AllocationSource source = AllocationSource::kLease;

  // The terms, which placement honours.
  ProcessId process;    // It ends with this process. Pid 0 if there is no such process.
  uint64_t memory = 0;  // Bytes that were promised.
  bool exclusive = false;

  // Whether the source names a job, but not the user whose job it is.
  bool IsAnonymous() const {
    return owner.user == Owner::Unknown().user && !owner.slurm_job.empty();
  }
};

}  // namespace gputally
