#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/accounting/owner.h"
#include "model/time.h"

namespace gputally {

enum class AllocationSource { kLease, kJobMap, kSlurm };

// A GPU that a scheduler has given to an owner, who holds it whether or not a process opens it.
struct Allocation {
  std::string gpu;  // A UUID. A source may give any name that Locate knows.
  int instance = kWholeGpu;
  Owner owner;
  std::optional<Time> start;  // A source that tells only of the present leaves it out.
  Time end = Time::max();
  AllocationSource source = AllocationSource::kLease;

  // The terms, which placement honours.
  ProcessId process;    // It ends with this process. Pid 0 if there is no such process.
  uint64_t memory = 0;  // Bytes that were promised.
  bool exclusive = false;

  std::string sluid;     // The other id that Slurm has for the job from 26.05, if it is known.
  JobId job = kNoJob;    // JobRegistry sets it.
  std::string gpu_type;  // As Slurm names it, in lower case: "a100". May be empty.
  // False if `start` may only be when the job map last listed it, or was first read.
  bool start_is_told = false;

  // Whether a process with this owner is a part of the job or the pod.
  bool Covers(const Owner& other) const {
    if (!owner.slurm_job.empty()) {
      return other.slurm_job == owner.slurm_job || (!sluid.empty() && other.slurm_job == sluid);
    }
    return !owner.pod.empty() && other.k8s_namespace == owner.k8s_namespace &&
           other.pod == owner.pod &&
           (owner.container.empty() || other.container == owner.container);
  }
};

}  // namespace gputally
