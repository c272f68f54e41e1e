#include "model/accounting/gpu_names.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "model/inventory/uuid.h"

namespace gputally {
namespace {

using Kind = SlurmOrder::Kind;

constexpr char kNoSuchGpu[] = "it fits no GPU or MIG instance";
constexpr char kNoSuchPosition[] = "Slurm's list of GPUs has no such one";

std::optional<int> NumberAfter(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  uint16_t number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data() + prefix.size(), end, number);
  return error == std::errc() && rest == end ? std::optional<int>(number) : std::nullopt;
}

bool IsMissing(const Gpu& gpu, const Devices& devices) {
  return devices.inventory().IsMissing(gpu).value_or(false);
}

// A GPU that has gone keeps its last index and minor, which another may have taken since.
std::optional<Slot> FindBoard(std::string_view name, const Devices& devices) {
  const std::optional<int> index = NumberAfter("", name);
  const std::optional<int> minor = NumberAfter("nvidia", name);
  if (index && devices.inventory().skipped_addresses().contains(*index)) return Slot();
  const Gpu* found = nullptr;
  for (const Gpu* gpu : devices.AllGpus()) {
    const bool fits = index ? gpu->identity.index == *index && !IsMissing(*gpu, devices)
                            : minor && gpu->identity.minor == std::to_string(*minor);
    if (fits && (found == nullptr || gpu->last_report > found->last_report)) found = gpu;
  }
  return found != nullptr ? std::optional(Slot{found->identity.uuid}) : std::nullopt;
}

std::optional<Slot> Find(std::string_view name, const Devices& devices) {
  for (const Gpu& gpu : devices.gpus()) {
    const std::string& uuid = gpu.identity.uuid;
    if (name == uuid || name == CudaUuid(uuid) || (IsSerial(name) && gpu.IsNamed(name)))
      return Slot{uuid};
    for (const auto& [id, instance] : gpu.instances) {
      if (name == instance.uuid) return Slot{uuid, id};
    }
  }
  const size_t dot = std::min(name.find('.'), name.size());
  std::optional<Slot> slot = FindBoard(name.substr(0, dot), devices);
  if (slot && dot < name.size()) {
    const std::optional<int> instance = NumberAfter(".", name.substr(dot));
    if (!instance) return std::nullopt;
    slot->instance = *instance;
  }
  // Of a skipped GPU, neither the UUID nor the device file is known.
  const bool may_be_skipped =
      name.starts_with("GPU-") || name.starts_with("MIG-") || name.starts_with("nvidia");
  return !slot && may_be_skipped && devices.inventory().skipped() > 0 ? Slot() : slot;
}

Location Doubted(const std::string& doubt) { return {.doubt = WithOrderRemedy(doubt)}; }

Location InNamedList(size_t position, const std::string& type, const Devices& devices,
                     const SlurmOrder& order) {
  if (position >= order.names.size()) return {.doubt = kNoSuchPosition};
  if (!type.empty() && position < order.types.size() && order.types[position] != type) {
    return Doubted("Slurm's order of GPU types is not that of gres.conf");
  }
  const std::optional<Slot> slot = Find(order.names[position], devices);
  return {.slot = slot, .doubt = slot ? "" : kNoSuchPosition};
}

// Why the type that Slurm named speaks against that position of the list; empty if it does not.
std::string TypeDoubt(const std::vector<ListedGpu>& gpus, size_t position, const std::string& type,
                      const SlurmOrder& order) {
  const ListedGpu& found = gpus[position];
  if (type.empty() || found.model.empty()) return {};
  // A type that no GPU's name has is a label from gres.conf, which proves nothing.
  const auto has_type = [&](const ListedGpu& gpu) { return HasType(gpu, type); };
  if (!has_type(found) && std::ranges::any_of(gpus, has_type)) {
    return "Slurm calls it " + type + ", but the GPU in that position is " + found.type;
  }
  if (!order.names.empty() || !order.declared.empty()) return {};
  for (size_t before = 0; before < position; ++before) {
    const std::string& model = gpus[before].model;
    if (!model.empty() && model != found.model) {
      return "the node's Gres= is not known, and may leave out its " + model;
    }
  }
  return {};
}

Location InDetectedList(size_t position, const std::string& type, const Devices& devices,
                        const SlurmOrder& order) {
  const SlurmList list = DetectedList(devices, order);
  if (position >= list.gpus.size()) {
    return list.doubt.empty() ? Location{.doubt = kNoSuchPosition} : Doubted(list.doubt);
  }
  const std::string doubt = TypeDoubt(list.gpus, position, type, order);
  return doubt.empty() ? Location{list.gpus[position].slot} : Doubted(doubt);
}

Location InUnknownList(size_t position, const std::string& type, const Devices& devices) {
  Location location = InDetectedList(position, type, devices, {});
  const SlurmList by_files = DetectedList(devices, {.kind = Kind::kNvidia});
  if (!by_files.doubt.empty()) return Doubted(by_files.doubt);
  if (!location.slot) return location;
  const std::string doubt = "the device files are not in NVML's order, and no gres.conf was found";
  if (position >= by_files.gpus.size()) return Doubted(doubt);
  if (const Slot& rival = by_files.gpus[position].slot; rival != location.slot) {
    location.rival = rival;
    location.doubt = WithOrderRemedy(doubt);
  }
  return location;
}

Location InSlurmsList(size_t position, const std::string& type, const Devices& devices,
                      const SlurmOrder& order) {
  Location location;
  switch (order.kind) {
    case Kind::kUnknown:
      location = InUnknownList(position, type, devices);
      break;
    case Kind::kNvml:
    case Kind::kNvidia:
      location = InDetectedList(position, type, devices, order);
      break;
    case Kind::kFiles:
    case Kind::kSetting:
      location = InNamedList(position, type, devices, order);
      break;
    case Kind::kUnclear:
      location = Doubted(order.doubt);
      break;
  }
  location.by_position = true;
  return location;
}

}  // namespace

std::string WithOrderRemedy(const std::string& doubt) {
  return doubt + "; list Slurm's GPUs in owners.slurm_gpus";
}

Location Locate(const Allocation& allocation, const Devices& devices, const SlurmOrder& order) {
  const std::string& name = allocation.gpu;
  if (const std::optional<int> position = NumberAfter(kSlurmPosition, name)) {
    return InSlurmsList(*position, allocation.gpu_type, devices, order);
  }
  if (name.starts_with(kUntoldGpu)) return {.doubt = "Slurm answered only after the job's end"};
  const std::optional<Slot> slot = Find(name, devices);
  // A prolog written for dcgm-exporter names its files by SLURM_JOB_GPUS, which are positions.
  const std::optional<int> index = NumberAfter("", name);
  if (index && !allocation.owner.slurm_job.empty() && order.kind != Kind::kUnknown) {
    Location in_slurm = InSlurmsList(*index, "", devices, order);
    if (order.kind == Kind::kSetting || order.kind == Kind::kUnclear) return in_slurm;
    if (in_slurm.slot && in_slurm.slot == slot) return in_slurm;
    if (in_slurm.slot) {
      return {.doubt = "Slurm and NVML mean different GPUs by that number; name the file slurm-" +
                       name + ", or by the GPU's UUID"};
    }
  }
  return {.slot = slot, .doubt = slot ? "" : kNoSuchGpu};
}

}  // namespace gputally
