#include "model/accounting/slurm_list.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <limits>
#include <optional>
#include <tuple>
#include <utility>

namespace gputally {
namespace {

constexpr int kUnranked = std::numeric_limits<int>::max();

struct DetectedGpu {
  ListedGpu gpu;
  std::optional<int> minor;
  int rank = kUnranked;  // Slurm sorts by this, and then by device file.
  bool chosen = false;
  std::string doubt;  // Why the list cannot be told from here on.
};

std::string InSlurmsSpelling(std::string name) {
  for (char& c : name) {
    c = c == ' ' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  return name;
}

std::optional<int> MinorOf(const Gpu& gpu) {
  const std::string& text = gpu.identity.minor;
  int minor = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), minor);
  return result.ec == std::errc() ? std::optional(minor) : std::nullopt;
}

// Null stands for a skipped GPU. Slurm made its list at its start, so a GPU that has gone since
// keeps its place there, which only its PCI address still tells.
std::vector<const Gpu*> InNvmlOrder(const Devices& devices) {
  std::vector<const Gpu*> gpus = devices.AllGpus();
  const auto is_missing = [&](const Gpu* gpu) {
    return devices.inventory().IsMissing(*gpu).value_or(false);
  };
  if (std::ranges::any_of(gpus, is_missing)) {
    std::ranges::sort(gpus, {}, &Gpu::PciAddress);
  } else {
    std::ranges::sort(gpus, {}, [](const Gpu* gpu) { return gpu->identity.index; });
  }
  for (const auto& [index, address] : devices.inventory().skipped_addresses()) {
    gpus.insert(gpus.begin() + std::min<ptrdiff_t>(index, std::ssize(gpus)), nullptr);
  }
  return gpus;
}

void AddBoard(const Gpu& board, int index, const SlurmOrder& order, std::vector<DetectedGpu>& all) {
  const std::string& uuid = board.identity.uuid;
  const std::string model = InSlurmsSpelling(board.identity.name);
  const bool by_nvml = order.kind != SlurmOrder::Kind::kNvidia;
  const bool in_mig_mode =
      by_nvml && (!board.instances.empty() || board.tally[Reading::kMigEnabled] == 1);
  DetectedGpu whole{{{uuid}, model, model}, MinorOf(board), by_nvml ? index : kUnranked};

  const auto named = std::ranges::find(order.names, "nvidia" + board.identity.minor);
  if (named != order.names.end()) {
    const auto at = static_cast<size_t>(named - order.names.begin());
    whole.chosen = true;
    // A line that matches nothing that was detected still counts, but comes last.
    if (at < order.types.size() && !model.empty() && !HasType(whole.gpu, order.types[at])) {
      whole.gpu.type = order.types[at];
      whole.rank = kUnranked;
    }
    if (in_mig_mode) whole.rank = kUnranked;
  } else if (in_mig_mode && board.instances.empty()) {
    whole.doubt = "a GPU is in MIG mode and shows no instances";
    if (order.interleaves_mig) whole.rank = -1;
  } else if (in_mig_mode) {
    int rank = 0;
    for (const auto& [id, instance] : board.instances) {
      const std::string type = model.substr(0, model.find('-')) + "_" + instance.profile;
      all.push_back(
          {{{uuid, id}, model, type}, whole.minor, order.interleaves_mig ? rank++ : kUnranked});
    }
    return;
  }
  all.push_back(std::move(whole));
}

// Slurm matches the longest names and types first, so that "a100" is not taken for "a10". With no
// type, it takes the lowest device files. Returns how many of the declared GPUs were not found.
int ChooseDeclared(std::vector<DeclaredGpus> declared, std::vector<DetectedGpu>& all) {
  std::ranges::sort(declared, std::greater(),
                    [](const DeclaredGpus& each) { return each.type.size(); });
  const bool typed = !declared.front().type.empty();
  std::ranges::sort(all, {}, [&](const DetectedGpu& each) {
    const std::string type = typed ? each.gpu.type : "";
    return std::tuple(-std::ssize(type), type, each.minor.value_or(kUnranked),
                      each.gpu.slot.instance);
  });
  for (DetectedGpu& each : all) {
    if (each.chosen) continue;
    const auto match = std::ranges::find_if(declared, [&](const DeclaredGpus& wanted) {
      return wanted.count > 0 && HasType(each.gpu, wanted.type);
    });
    each.chosen = match != declared.end();
    if (each.chosen) --match->count;
  }
  int missing = 0;
  for (const DeclaredGpus& each : declared) missing += each.count;
  return missing;
}

// Takes out the GPUs that Slurm was not given. Returns why that cannot be done; empty if it was.
std::string KeepSlurmsGpus(const SlurmOrder& order, std::vector<DetectedGpu>& all) {
  auto wanted = std::ssize(order.names);
  for (const DeclaredGpus& each : order.declared) wanted += each.count;
  if (wanted == 0 || (wanted == std::ssize(all) && order.names.empty())) return {};
  if (wanted > std::ssize(all)) {
    const std::string doubt = "Slurm was given more GPUs than the driver shows";
    // Slurm counts each compute instance, and only the GPU instances that hold them are known.
    bool has_instances = false;
    for (DetectedGpu& each : all) {
      if (each.gpu.slot.instance == kWholeGpu) continue;
      has_instances = true;
      each.doubt = doubt;
    }
    return has_instances ? "" : doubt;
  }
  const bool untyped = std::ranges::any_of(
      order.declared, [](const DeclaredGpus& each) { return each.type.empty(); });
  const bool lacks_minor =
      std::ranges::any_of(all, [](const DetectedGpu& each) { return !each.minor; });
  const auto named = std::ranges::count(all, true, &DetectedGpu::chosen);
  if (named < std::ssize(order.names) || (untyped && lacks_minor)) {
    return "the device file of a GPU is not known";
  }
  if (!order.declared.empty() && ChooseDeclared(order.declared, all) > 0) {
    return "the types in Gres= do not fit the GPUs' names";
  }
  std::erase_if(all, [](const DetectedGpu& each) { return !each.chosen; });
  return {};
}

}  // namespace

bool HasType(const ListedGpu& gpu, std::string_view type) {
  // Slurm has not always rounded the memory in a profile's name as NVIDIA does.
  const size_t memory = type.find("g.");
  if (gpu.slot.instance != kWholeGpu && memory != std::string_view::npos) {
    type = type.substr(0, memory + 2);
  }
  return gpu.type.find(type) != std::string::npos;
}

SlurmList DetectedList(const Devices& devices, const SlurmOrder& order) {
  const bool by_nvml = order.kind != SlurmOrder::Kind::kNvidia;
  std::vector<DetectedGpu> all;
  int index = 0;
  for (const Gpu* board : InNvmlOrder(devices)) {
    if (board == nullptr) {
      all.push_back({.rank = by_nvml ? index : kUnranked});
    } else {
      AddBoard(*board, index, order, all);
    }
    ++index;
  }
  SlurmList list{.doubt = KeepSlurmsGpus(order, all)};
  if (!list.doubt.empty()) return list;
  std::ranges::sort(all, {}, [](const DetectedGpu& each) {
    return std::tuple(each.rank, each.minor, each.gpu.slot.instance);
  });
  for (DetectedGpu& each : all) {
    if (each.rank == kUnranked && !each.minor) each.doubt = "the device file of a GPU is not known";
    if (!each.doubt.empty()) {
      list.doubt = std::move(each.doubt);
      break;
    }
    list.gpus.push_back(std::move(each.gpu));
  }
  return list;
}

}  // namespace gputally
