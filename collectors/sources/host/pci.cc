// Reads only attributes that the kernel answers from memory: `config` and the link attributes
// would wake a suspended GPU.

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "model/inventory/pci_address.h"
#include "sources/host/host.h"

namespace gputally {
namespace {

using Cause = UnusableCard::Cause;

// NVIDIA numbers its chips upwards, and its open kernel module takes none before Turing. sysfs
// writes four lower-case digits, so ids compare as text.
constexpr std::string_view kFirstTuringId = "0x1e00";

std::string DevicesDirectory(const std::string& sysfs) { return sysfs + "/bus/pci/devices"; }

// Empty if it cannot be read, as when the device has just been removed.
std::string Attribute(const std::string& device, std::string_view name) {
  return std::string(Trim(ReadFile(fmt::format("{}/{}", device, name), 4096).value_or("")));
}

bool IsVirtualFunction(const std::string& device) {
  struct stat status{};
  return lstat((device + "/physfn").c_str(), &status) == 0;
}

// Empty if no driver is bound.
std::string DriverOf(const std::string& device) {
  std::error_code ignored;
  return std::filesystem::read_symlink(device + "/driver", ignored).filename();
}

bool IsDeviceSuspended(const std::string& device) {
  const std::string status = Attribute(device, "power/runtime_status");
  return status == "suspended" || status == "suspending";
}

// The value in a line such as "Device Minor: \t 3"; empty if there is no such line.
std::string_view ValueOf(std::string_view text, std::string_view key) {
  for (const std::string_view line : Split(text, "\n")) {
    if (line.starts_with(key)) return Trim(line.substr(key.size()));
  }
  return {};
}

// Tells which of the GPUs that NVIDIA's kernel module has taken are kept from this process.
class DriverView {
 public:
  explicit DriverView(const std::string& procfs)
      : gpus_directory_(procfs + "/driver/nvidia/gpus"),
        dev_(procfs + "/self/root/dev"),
        gpus_(ListDirectory(gpus_directory_)) {
    // A container that has asked for every GPU lacks one only if that one is dead.
    const char* visible = std::getenv("NVIDIA_VISIBLE_DEVICES");
    wants_all_ = visible != nullptr && std::string_view(visible) == "all";
    if (!gpus_) return;
    const std::string mounts = ReadFile(procfs + "/self/mounts").value_or("");
    has_private_dev_ = !mounts.empty() && mounts.find(" /dev devtmpfs ") == std::string::npos;
    const std::string params = ReadFile(procfs + "/driver/nvidia/params").value_or("");
    const auto is_set = [&](std::string_view key) { return ValueOf(params, key).size() > 2; };
    has_params_ = !params.empty();
    if (is_set("ExcludedGpus:") || is_set("GpuBlacklist:")) {
      some_withheld_ = Cause::kExcluded;
    } else if (!wants_all_ && LacksDeviceFiles()) {
      some_withheld_ = Cause::kHidden;
    }
  }

  bool module_loaded() const { return gpus_.has_value(); }

  std::optional<Cause> WhyWithheld(const std::string& address, bool suspended) const {
    if (!gpus_) return std::nullopt;
    const std::optional<Cause> hidden = wants_all_ ? std::nullopt : std::optional(Cause::kHidden);
    if (std::ranges::find(*gpus_, address) == gpus_->end()) return hidden;
    // Reading `information` wakes a GPU, and waits for a driver that hangs. So it is read only if
    // it can matter, and a sleeping GPU gets the benefit of the doubt.
    if (suspended || (has_params_ && !some_withheld_)) return some_withheld_;
    const std::string information =
        ReadFile(fmt::format("{}/{}/information", gpus_directory_, address)).value_or("");
    const auto minor = ParseNumber<unsigned>(ValueOf(information, "Device Minor:"));
    if (ValueOf(information, "GPU Excluded:") == "Yes") return Cause::kExcluded;
    return minor && IsDenied(*minor) ? hidden : std::nullopt;
  }

 private:
  // access() asks the device cgroup too, and opens nothing. On a host a missing file is no sign of
  // intent, since the files are made on demand.
  bool IsDenied(unsigned minor) const {
    if (access(fmt::format("{}/nvidia{}", dev_, minor).c_str(), R_OK) == 0) return false;
    return errno == EPERM || errno == EACCES || (errno == ENOENT && has_private_dev_);
  }

  bool LacksDeviceFiles() const {
    constexpr std::string_view kPrefix = "nvidia";
    const auto names = ListDirectory(dev_);
    if (!names) return false;
    const auto is_usable = [&](std::string_view name) {
      if (!name.starts_with(kPrefix)) return false;
      const auto minor = ParseNumber<unsigned>(name.substr(kPrefix.size()));
      return minor && !IsDenied(*minor);
    };
    return std::ranges::count_if(*names, is_usable) < std::ssize(*gpus_);
  }

  std::string gpus_directory_;
  std::string dev_;
  std::optional<std::vector<std::string>> gpus_;  // A container may show only its own.
  bool has_private_dev_ = false;
  bool wants_all_ = false;
  bool has_params_ = false;
  std::optional<Cause> some_withheld_;
};

// `view` may be null.
PciGpus ScanBus(const std::string& sysfs, const DriverView* view) {
  const std::string directory = DevicesDirectory(sysfs);
  const auto addresses = ListDirectory(directory);
  if (!addresses) throw CannotAccess("list", directory);
  PciGpus gpus;
  for (const std::string& address : *addresses) {
    const std::string device = fmt::format("{}/{}", directory, address);
    if (Attribute(device, "vendor") != "0x10de" ||
        !Attribute(device, "class").starts_with("0x03") || IsVirtualFunction(device)) {
      continue;
    }
    const std::string driver = DriverOf(device);
    std::optional<Cause> cause;
    if (driver == "nvidia") {
      gpus.driven.push_back(address);
      if (view != nullptr) cause = view->WhyWithheld(address, IsDeviceSuspended(device));
    } else if (!driver.empty()) {
      cause = Cause::kOtherDriver;
    }
    // No driver at all is how a GPU looks that the module failed to take, so it is expected.
    (cause ? gpus.withheld : gpus.expected).push_back(address);
    if (driver.empty() && view != nullptr && view->module_loaded()) {
      const std::string id = Attribute(device, "device");
      if (!id.empty() && id < kFirstTuringId) cause = Cause::kTooOld;
    }
    // VFIO has variants, such as nvgrace_gpu_vfio_pci.
    if (driver.find("vfio") != std::string::npos || driver == "pci-stub" || driver == "pciback") {
      gpus.passed_through.push_back(address);
    } else if (cause) {
      gpus.unusable[address] = {*cause, driver};
    }
  }
  return gpus;
}

}  // namespace

PciGpus ReadPciGpus(const std::string& sysfs, const std::string& procfs) {
  const DriverView view(procfs);
  return ScanBus(sysfs, &view);
}

std::vector<std::string> ListPciGpus(const std::string& sysfs) {
  return ScanBus(sysfs, nullptr).expected;
}

bool IsSuspended(const std::string& sysfs, const std::string& pci_bus_id) {
  const std::optional<std::string> address = CanonicalPciAddress(pci_bus_id);
  return address && IsDeviceSuspended(fmt::format("{}/{}", DevicesDirectory(sysfs), *address));
}

bool AllPciGpusSuspended(const std::string& sysfs) {
  const auto sleeps = [&](const std::string& address) { return IsSuspended(sysfs, address); };
  try {
    const std::vector<std::string> gpus = ListPciGpus(sysfs);
    return !gpus.empty() && std::ranges::all_of(gpus, sleeps);
  } catch (const std::runtime_error&) {
    return false;  // The source `pci` says why.
  }
}

}  // namespace gputally
