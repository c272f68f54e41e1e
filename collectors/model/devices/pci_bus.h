#pragma once

#include <string>
#include <vector>

namespace gputally {

// The NVIDIA GPUs on the PCI bus, by their addresses as sysfs writes them, in order.
struct PciGpus {
  std::vector<std::string> expected;  // The driver should list these.
  // The driver is not to list these: they have another driver, are excluded, or are hidden by a
  // container. That can be a mishap, so it does not excuse a GPU that gputally has seen here.
  std::vector<std::string> withheld;
  std::vector<std::string> passed_through;  // Those of them that a virtual machine has.

  bool operator==(const PciGpus&) const = default;
};

}  // namespace gputally
