#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/host/host.h"
#include "model/inventory/pci_bus.h"

// Reads of the host. Any of them may block, and all are thread-safe. The readers of meminfo, of
// cgroups and of the list of PCI GPUs throw std::runtime_error with the file and the cause.
namespace gputally {

// "cannot read PATH: CAUSE", with the cause from errno.
std::runtime_error CannotAccess(const char* verb, const std::string& path);

// Pages times page size. Reads no file.
std::optional<double> PhysicalMemory();

// `physical` and `available` from meminfo. Leaves out an `available` above `physical`.
HostMemory ReadMeminfo(const std::string& procfs);

// The tightest memory limit of a cgroup (v1 or v2) and its ancestors; nothing if there is none.
std::optional<double> ReadCgroupLimit(const std::string& sysfs, const std::string& cgroup);

// What it uses, less the file cache that it can drop; nothing if the kernel does not count that.
std::optional<double> ReadCgroupUse(const std::string& sysfs, const std::string& cgroup);

// The NVIDIA GPUs on the PCI bus. Withheld are those bound to another driver (vfio, nouveau), those
// that the driver was told to exclude, and those that a container or a device cgroup keeps from
// this process. Wakes none.
PciGpus ReadPciGpus(const std::string& sysfs, const std::string& procfs);

// The expected GPUs, as far as sysfs alone can tell.
std::vector<std::string> ListPciGpus(const std::string& sysfs);

// Whether the GPU at that bus id ("00000000:3B:00.0" or "0000:3b:00.0") is runtime-suspended.
// False if that cannot be told. Does not wake it.
bool IsSuspended(const std::string& sysfs, const std::string& pci_bus_id);

// Whether every GPU that ListPciGpus lists is runtime-suspended, and there is at least one.
bool AllPciGpusSuspended(const std::string& sysfs);

std::string HostName();

// It changes with each boot. Empty if it cannot be read.
std::string ReadBootId(const std::string& procfs);

// From the real /proc, whatever path.procfs says. Leaves out what it cannot read.
ProcessStats ReadOwnProcessStats();

}  // namespace gputally
