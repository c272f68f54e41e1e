// Reads only attributes that the kernel answers from memory: `config` and the link attributes
// would wake a suspended GPU.

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <stdexcept>

#include "base/file.h"
#include "base/text.h"
#include "model/devices/pci_address.h"
#include "sources/host/host.h"

namespace gputally {
namespace {

std::string DevicesDirectory(const std::string& sysfs) { return sysfs + "/bus/pci/devices"; }

// Empty if it cannot be read, as when the device has just been removed.
std::string Attribute(const std::string& device, std::string_view name) {
  return std::string(Trim(ReadFile(fmt::format("{}/{}", device, name), 4096).value_or("")));
}

bool IsVirtualFunction(const std::string& device) {
  struct stat status{};
  return lstat((device + "/physfn").c_str(), &status) == 0;
}

bool IsPassedThrough(const std::string& device) {
  char target[PATH_MAX];
  const ssize_t length = readlink((device + "/driver").c_str(), target, sizeof target);
  if (length <= 0) return false;
  std::string_view driver(target, length);
  driver.remove_prefix(driver.rfind('/') + 1);
  // VFIO has variants, such as nvgrace_gpu_vfio_pci.
  return driver.find("vfio") != std::string_view::npos || driver == "pci-stub" ||
         driver == "pciback";
}

// The directory of each GPU; nothing with errno set if the bus cannot be listed.
std::optional<std::vector<std::string>> ListGpus(const std::string& sysfs) {
  const std::string directory = DevicesDirectory(sysfs);
  const auto addresses = ListDirectory(directory);
  if (!addresses) return std::nullopt;
  std::vector<std::string> gpus;
  for (const std::string& address : *addresses) {
    std::string device = fmt::format("{}/{}", directory, address);
    if (Attribute(device, "vendor") == "0x10de" && Attribute(device, "class").starts_with("0x03") &&
        !IsVirtualFunction(device) && !IsPassedThrough(device)) {
      gpus.push_back(std::move(device));
    }
  }
  return gpus;
}

bool IsDeviceSuspended(const std::string& device) {
  const std::string status = Attribute(device, "power/runtime_status");
  return status == "suspended" || status == "suspending";
}

}  // namespace

std::vector<std::string> ListPciGpus(const std::string& sysfs) {
  auto gpus = ListGpus(sysfs);
  if (!gpus) {
    const std::string cause = ErrorText(errno);
    throw std::runtime_error(
        fmt::format("cannot list {}: {}", Printable(DevicesDirectory(sysfs)), cause));
  }
  for (std::string& path : *gpus) path.erase(0, path.rfind('/') + 1);
  return *gpus;
}

bool IsSuspended(const std::string& sysfs, const std::string& pci_bus_id) {
  const std::optional<std::string> address = CanonicalPciAddress(pci_bus_id);
  return address && IsDeviceSuspended(fmt::format("{}/{}", DevicesDirectory(sysfs), *address));
}

bool AllPciGpusSuspended(const std::string& sysfs) {
  const auto gpus = ListGpus(sysfs);
  return gpus && !gpus->empty() && std::ranges::all_of(*gpus, IsDeviceSuspended);
}

}  // namespace gputally
