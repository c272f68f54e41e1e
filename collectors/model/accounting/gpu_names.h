#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/accounting/allocation.h"
#include "model/accounting/slurm_list.h"
#include "model/inventory/devices.h"

namespace gputally {

// "slurm-2" is the third in Slurm's list of the node's GPUs.
inline constexpr std::string_view kSlurmPosition = "slurm-";

// Starts the name of a GPU that a job had, and that Slurm no longer names. It is never located.
inline constexpr std::string_view kUntoldGpu = "untold-";

// Whether it may take Slurm's order to locate it.
inline bool IsOfSlurm(const Allocation& allocation) {
  return !allocation.owner.slurm_job.empty() || allocation.gpu.starts_with(kSlurmPosition);
}

struct Location {
  std::optional<Slot> slot;
  std::optional<Slot> rival;  // What the name means if Slurm goes by device files after all.
  std::string doubt;          // Why there is no slot, or there is a rival.
  bool by_position = false;   // It rests on what is known of Slurm's list.
};

// Finds the GPU that an allocation names: by a GPU's or a MIG instance's UUID, by NVML's present
// index ("1"), by a device file ("nvidia1"), by either of those with a GPU instance id ("1.3"), or
// by a position in Slurm's list. A Slurm job's index may be such a position too.
Location Locate(const Allocation& allocation, const Devices& devices, const SlurmOrder& order);

// Adds the setting that settles a doubt about Slurm's list.
std::string WithOrderRemedy(const std::string& doubt);

}  // namespace gputally
