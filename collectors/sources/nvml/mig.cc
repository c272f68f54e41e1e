#include "sources/nvml/mig.h"

#include <algorithm>

#include "sources/nvml/scalars.h"

namespace gputally::nvml {
namespace {

constexpr double kMaxSlots = 64;
constexpr double kMaxInstanceId = 255;

// "NVIDIA H100 80GB HBM3 MIG 1g.10gb" is of the profile "1g.10gb". A compute instance that has only
// part of its GPU instance puts its own size in front: "1c.3g.71gb" is in a "3g.71gb".
std::string ProfileOf(std::string_view name) {
  constexpr std::string_view kMarker = "MIG ";
  const size_t marker = name.rfind(kMarker);
  if (marker != std::string_view::npos) name.remove_prefix(marker + kMarker.size());
  const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
  if (digits > 0 && name.substr(digits).starts_with("c.")) name.remove_prefix(digits + 2);
  return std::string(name);
}

}  // namespace

bool MigReader::Refresh() {
  const Library& nvml = board_.nvml();
  const std::optional<double> slots =
      board_.Within(board_.Get(nvml.DeviceGetMaxMigDeviceCount), kMaxSlots);
  if (!slots) return false;
  std::multimap<int, Device> handles;
  std::map<int, MigReport> instances;
  for (unsigned slot = 0; slot < *slots; ++slot) {
    const std::optional<Device> device =
        board_.Get<Device>(nvml.DeviceGetMigDeviceHandleByIndex, slot);
    if (!device && board_.last_result() == kNotFound) continue;
    unsigned number = 0;
    if (!device || !board_.Call(nvml.DeviceGetGpuInstanceId, *device, &number)) return false;
    if (!board_.Within(number, kMaxInstanceId)) return false;
    const auto id = static_cast<int>(number);
    handles.emplace(id, *device);
    if (instances.contains(id)) continue;
    instances[id] = {board_.Text(nvml.DeviceGetUUID, *device),
                     ProfileOf(board_.Text(nvml.DeviceGetName, *device))};
    if (!IsUuid(instances[id].uuid)) return false;
  }
  handles_ = std::move(handles);
  instances_ = std::move(instances);
  std::erase_if(gpm_, [&](const auto& reader) {
    return std::ranges::none_of(
        instances_, [&](const auto& entry) { return entry.second.uuid == reader.first; });
  });
  return true;
}

void MigReader::Clear() {
  handles_.clear();
  instances_.clear();
  gpm_.clear();
}

std::map<int, MigReport> MigReader::Read(bool with_gpm) {
  std::map<int, MigReport> reports = instances_;
  for (auto& [id, report] : reports) {
    ReadMemory(board_, handles_.lower_bound(id)->second, report.readings);
    if (!with_gpm) continue;
    GpmReader& gpm = gpm_.try_emplace(report.uuid, board_, id).first->second;
    gpm.Read({.activity = true}, report.readings);
  }
  return reports;
}

}  // namespace gputally::nvml
