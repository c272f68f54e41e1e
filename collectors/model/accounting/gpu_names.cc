#include "model/accounting/gpu_names.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "model/devices/uuid.h"

namespace gputally {
namespace {

using Kind = SlurmOrder::Kind;

constexpr char kNoSuchGpu[] = "it fits no GPU or MIG instance";

std::string WithRemedy(const std::string& doubt) {
  return doubt + "; list Slurm's GPUs in owners.slurm_gpus";
}

std::optional<int> NumberAfter(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  uint16_t number = 0;
  const char* end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data() + prefix.size(), end, number);
  return error == std::errc() && rest == end ? std::optional<int>(number) : std::nullopt;
}

bool IsMissing(const Gpu& gpu, const Devices& devices) {
  return devices.roster().IsMissing(gpu).value_or(false);
}

// A GPU that has gone keeps its last index and minor, which another may have taken since.
std::optional<Slot> FindBoard(std::string_view name, const Devices& devices) {
  const std::optional<int> index = NumberAfter("", name);
  const std::optional<int> minor = NumberAfter("nvidia", name);
  if (index && devices.roster().skipped_addresses().contains(*index)) return Slot();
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
    if (name == uuid || name == CudaUuid(uuid)) return Slot{uuid};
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
  return !slot && may_be_skipped && devices.roster().skipped() > 0 ? Slot() : slot;
}

bool Lists(const std::vector<std::string>& names, const Gpu* gpu) {
  return names.empty() ||
         (gpu != nullptr && std::ranges::count(names, "nvidia" + gpu->identity.minor) > 0);
}

// Null stands for a skipped GPU. Slurm made its list at its start, so a GPU that has gone since
// keeps its place there, which only its PCI address still tells.
std::vector<const Gpu*> InNvmlOrder(const Devices& devices) {
  std::vector<const Gpu*> gpus = devices.AllGpus();
  if (std::ranges::any_of(gpus, [&](const Gpu* gpu) { return IsMissing(*gpu, devices); })) {
    std::ranges::sort(gpus, {}, &Gpu::PciAddress);
  } else {
    std::ranges::sort(gpus, {}, [](const Gpu* gpu) { return gpu->identity.index; });
  }
  for (const auto& [index, address] : devices.roster().skipped_addresses()) {
    gpus.insert(gpus.begin() + std::min<ptrdiff_t>(index, std::ssize(gpus)), nullptr);
  }
  return gpus;
}

using Slots = std::vector<std::optional<Slot>>;

// A board in MIG mode gives its place to its instances.
Slots SlotsOf(const std::vector<const Gpu*>& gpus) {
  Slots slots;
  for (const Gpu* gpu : gpus) {
    if (gpu == nullptr) {
      slots.emplace_back(Slot());
    } else if (gpu->instances.empty() && gpu->tally[Reading::kMigEnabled] != 1) {
      slots.emplace_back(Slot{gpu->identity.uuid});
    } else {
      for (const auto& [id, instance] : gpu->instances) {
        slots.emplace_back(Slot{gpu->identity.uuid, id});
      }
    }
  }
  return slots;
}

Location At(const Slots& slots, size_t position) {
  if (position < slots.size() && slots[position]) return {slots[position]};
  return {.doubt = "Slurm's list of GPUs has no such one"};
}

Location InSlurmsList(size_t position, const Devices& devices, const SlurmOrder& order) {
  if (order.kind == Kind::kUnclear) return {.doubt = WithRemedy(order.doubt)};
  if (order.kind == Kind::kFiles || order.kind == Kind::kSetting) {
    Slots slots;
    for (const std::string& name : order.names) slots.push_back(Find(name, devices));
    return At(slots, position);
  }

  std::vector<const Gpu*> gpus = InNvmlOrder(devices);
  const auto minor = [](const Gpu* gpu) {
    return gpu == nullptr ? std::nullopt : NumberAfter("", gpu->identity.minor);
  };
  const bool needs_minors = order.kind == Kind::kUnknown || !order.names.empty();
  if (needs_minors &&
      !std::ranges::all_of(gpus, [&](auto gpu) { return minor(gpu).has_value(); })) {
    return {.doubt = WithRemedy("the device file of a GPU is not known")};
  }
  std::erase_if(gpus, [&](auto gpu) { return !Lists(order.names, gpu); });
  Location location = At(SlotsOf(gpus), position);
  if (order.kind == Kind::kNvml) return location;
  std::ranges::sort(gpus, {}, minor);
  if (Location rival = At(SlotsOf(gpus), position); rival.slot != location.slot) {
    location.rival = std::move(rival.slot);
    location.doubt =
        WithRemedy("the device files are not in NVML's order, and no gres.conf was found");
  }
  return location;
}

}  // namespace

Location Locate(std::string_view name, bool for_slurm_job, const Devices& devices,
                const SlurmOrder& order) {
  if (const std::optional<int> position = NumberAfter(kSlurmPosition, name)) {
    return InSlurmsList(*position, devices, order);
  }
  const std::optional<Slot> slot = Find(name, devices);
  // A prolog written for dcgm-exporter names its files by SLURM_JOB_GPUS, which are positions.
  const std::optional<int> index = NumberAfter("", name);
  if (index && for_slurm_job && order.kind != Kind::kUnknown) {
    Location in_slurm = InSlurmsList(*index, devices, order);
    if (order.kind == Kind::kSetting || order.kind == Kind::kUnclear) return in_slurm;
    if (in_slurm.slot && in_slurm.slot != slot) {
      return {.doubt = "Slurm and NVML mean different GPUs by that number; name the file slurm-" +
                       std::string(name) + ", or by the GPU's UUID"};
    }
  }
  return {.slot = slot, .doubt = slot ? "" : kNoSuchGpu};
}

}  // namespace gputally
