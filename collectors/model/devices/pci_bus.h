#pragma once

#include <string>
#include <vector>

namespace gputally {

// The NVIDIA GPUs on the PCI bus, by their addresses as sysfs writes them, in order.
struct PciGpus {
  std::vector<std::string> expected;  // The driver should list these.
  // These are kept from gputally by design, as by a virtual machine or a container.
  std::vector<std::string> withheld;

  bool operator==(const PciGpus&) const = default;
};

}  // namespace gputally
