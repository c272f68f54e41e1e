#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/devices/devices.h"

namespace gputally {

// "slurm-2" is the third in Slurm's list of the node's GPUs.
inline constexpr std::string_view kSlurmPosition = "slurm-";

// What is known of Slurm's list of the node's GPUs.
struct SlurmOrder {
  enum class Kind {
    kUnknown,  // All GPUs, in the order of their device files or in NVML's.
    kNvml,     // Those in `names`, or all if that is empty, in NVML's order, and MIG instances.
    kFiles,    // `names`, as gres.conf has them.
    kSetting,  // `names`, as the operator gave them.
    kUnclear,  // For the reason in `doubt`.
  };

  Kind kind = Kind::kUnknown;
  std::vector<std::string> names;
  std::string doubt;
};

// A GPU, or one of its MIG instances.
struct Slot {
  std::string uuid;  // Empty for a GPU that is skipped, or has never answered.
  int instance = kWholeGpu;
  bool operator==(const Slot&) const = default;
};

struct Location {
  std::optional<Slot> slot;
  std::optional<Slot> rival;  // What the name means if Slurm goes by device files after all.
  std::string doubt;          // Why there is no slot, or there is a rival.
};

// Finds what a scheduler means by a GPU's or a MIG instance's UUID, by NVML's present index ("1"),
// by a device file ("nvidia1"), by either of those with a GPU instance id ("1.3"), or by a position
// in Slurm's list. A Slurm job's index may be such a position too.
Location Locate(std::string_view name, bool for_slurm_job, const Devices& devices,
                const SlurmOrder& order);

}  // namespace gputally
