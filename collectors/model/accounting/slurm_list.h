#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/inventory/devices.h"

// Rebuilds the list of a node's GPUs that slurmd makes at its start. Slurm names a job's GPUs by
// their positions in it.
namespace gputally {

// A part of a node's Gres= in slurm.conf, such as gpu:a100:4.
struct DeclaredGpus {
  std::string type;  // In lower case. May be empty.
  int count = 0;
  bool operator==(const DeclaredGpus&) const = default;
};

// What Slurm's configuration says of that list.
struct SlurmOrder {
  enum class Kind {
    kUnknown,  // All GPUs, in the order of their device files or in NVML's.
    kNvml,     // AutoDetect=nvml or full: whole GPUs in NVML's order, and then MIG instances.
    kNvidia,   // AutoDetect=nvidia: whole boards, in the order of their device files.
    kFiles,    // `names`, which are from gres.conf.
    kSetting,  // `names`, as the operator gave them.
    kUnclear,  // For the reason in `doubt`.
  };

  Kind kind = Kind::kUnknown;
  // Device files, such as "nvidia2". With AutoDetect, the list has these and `declared`; if both
  // are empty, it has every GPU.
  std::vector<std::string> names;
  std::string doubt;
  std::vector<std::string> types;      // Of `names`, in lower case, if gres.conf gave them.
  std::vector<DeclaredGpus> declared;  // Those that Gres= has beyond `names`.
  // Up to 23.02.6, a board's Nth MIG instance stands beside the GPU whose NVML index is N.
  bool interleaves_mig = false;
};

// A GPU, or one of its MIG instances.
struct Slot {
  std::string uuid;  // Empty for a GPU that is skipped, or has never answered.
  int instance = kWholeGpu;
  bool operator==(const Slot&) const = default;
};

struct ListedGpu {
  Slot slot;
  std::string model;  // The board's name as Slurm spells it: "nvidia_a100-sxm4-40gb".
  std::string type;   // The same; for an instance, "nvidia_a100_1g.5gb".
};

struct SlurmList {
  std::vector<ListedGpu> gpus;  // As far as they can be told.
  std::string doubt;            // Why the rest cannot be, if there is a rest.
};

// The list that AutoDetect gives. An order of the kind kUnknown is taken for NVML's.
SlurmList DetectedList(const Devices& devices, const SlurmOrder& order);

// Whether Slurm would give this GPU that type, which is any part of its name.
bool HasType(const ListedGpu& gpu, std::string_view type);

}  // namespace gputally
