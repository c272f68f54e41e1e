#include "sources/nvml/skipping.h"

#include <cstring>
#include <stdexcept>
#include <vector>

#include "model/devices/pci_address.h"
#include "sources/host/host.h"

namespace gputally::nvml {

SkipCheck::SkipCheck(const Options& options, int index, int listed_gpus)
    : list_(options.skip_gpus), gpu_{index} {
  if (list_.empty()) return;
  try {
    // The driver lists its GPUs in the order of the bus.
    const std::vector<std::string> bus = ListPciGpus(options.sysfs);
    if (std::ssize(bus) == listed_gpus) gpu_.pci_address = bus[index];
  } catch (const std::runtime_error&) {
    gpu_.pci_address.clear();  // The source `pci` says why, and ByIdentity asks the driver instead.
  }
}

std::optional<SkippedGpu> SkipCheck::ByPosition() const {
  if (list_.HasIndex(gpu_.index) || list_.HasAddress(gpu_.pci_address)) return gpu_;
  return std::nullopt;
}

std::optional<SkippedGpu> SkipCheck::ByIdentity(Board& board, const std::string& uuid) const {
  if (list_.empty()) return std::nullopt;
  SkippedGpu gpu = gpu_;
  if (gpu.pci_address.empty()) {
    if (const auto pci = board.Get<PciInfo>(board.nvml().DeviceGetPciInfo_v3)) {
      gpu.pci_address =
          CanonicalPciAddress({pci->bus_id, strnlen(pci->bus_id, sizeof pci->bus_id)}).value_or("");
    }
  }
  if (list_.HasUuid(uuid) || list_.HasAddress(gpu.pci_address)) return gpu;
  return std::nullopt;
}

}  // namespace gputally::nvml
