#include "model/devices/devices.h"

#include <algorithm>

#include "model/devices/uuid.h"

namespace gputally {

void Devices::Apply(const DriverReport& report) {
  const bool ok = report.status == DriverStatus::kOk;
  const bool upgraded =
      !report.version.empty() && !driver_.version.empty() && report.version != driver_.version;
  const bool reloaded = upgraded || report.status == DriverStatus::kNotLoaded;
  if (ok) std::erase_if(skipped_, [&](const auto& entry) { return entry.first >= report.gpus; });
  std::string last_version = std::move(driver_.version);
  driver_ = report;
  if (!ok) driver_.version = std::move(last_version);
  for (Gpu& gpu : gpus_) {
    if (reloaded) gpu.ClearFault();
    if (!ok) gpu.MarkDown();
  }
}

Devices::Update Devices::Apply(const GpuReport& report, Time now) {
  if (!report.identity.uuid.empty()) skipped_.erase(report.identity.index);
  Gpu* gpu = FindOrAdd(report.identity);
  if (gpu == nullptr) return {};
  const bool was_down = !gpu->up();
  const std::optional<EnergyMeter::Step> energy = gpu->Update(report, now);
  if (!energy) return {.gpu = gpu, .was_down = was_down};
  return {gpu, energy->joules, energy->undated, was_down};
}

void Devices::MarkDown(const std::string& uuid) {
  if (Gpu* gpu = WithUuid(uuid)) gpu->MarkDown();
}

void Devices::CountXid(const std::string& uuid, int xid, WallTime now) {
  if (Gpu* gpu = WithUuid(uuid)) gpu->CountXid(xid, now);
}

void Devices::ClearFault(const std::string& uuid) {
  if (Gpu* gpu = WithUuid(uuid)) gpu->ClearFault();
}

const Gpu* Devices::Find(std::string_view name) const {
  for (const Gpu& gpu : gpus_) {
    if (gpu.identity.uuid == name) return &gpu;
  }
  // A GPU that replaced another may have its number.
  const Gpu* found = nullptr;
  for (const Gpu& gpu : gpus_) {
    if (gpu.IsNamed(name) && (found == nullptr || !found->up())) found = &gpu;
  }
  return found;
}

std::optional<double> Devices::pci_gpus() const {
  if (!bus_) return std::nullopt;
  std::set<std::string> left;
  for (const std::string& address : *bus_) {
    if (!skip_list_.HasAddress(address)) left.insert(address);
  }
  double nowhere = 0;
  for (const auto& [index, address] : skipped_) {
    left.erase(address);
    nowhere += address.empty() ? 1 : 0;
  }
  return std::max(0.0, static_cast<double>(left.size()) - nowhere);
}

bool Devices::KnowsEveryGpu() const { return driver_up() && std::ssize(gpus_) >= listed_gpus(); }

const CudaDevice* Devices::CudaDeviceOf(const Gpu& gpu) const {
  if (!cuda_ || !gpu.up() || gpu.tally[Reading::kMigEnabled] == 1) return nullptr;
  const auto device =
      std::ranges::find(cuda_->devices, CudaUuid(gpu.identity.uuid), &CudaDevice::uuid);
  return device == cuda_->devices.end() ? nullptr : &*device;
}

Gpu* Devices::WithUuid(std::string_view uuid) {
  const auto gpu =
      std::ranges::find_if(gpus_, [&](const Gpu& each) { return each.identity.uuid == uuid; });
  return gpu == gpus_.end() ? nullptr : &*gpu;
}

Gpu* Devices::FindOrAdd(const GpuIdentity& identity) {
  if (identity.uuid.empty()) return nullptr;
  if (Gpu* known = WithUuid(identity.uuid)) return known;
  if (gpus_.size() == kMaxGpus) return nullptr;
  Gpu& gpu = *gpus_.emplace(std::ranges::upper_bound(gpus_, identity.index, {}, &Gpu::number));
  gpu.number = identity.index;
  gpu.identity = identity;
  return &gpu;
}

}  // namespace gputally
