#pragma once

#include <map>
#include <string>
#include <vector>

namespace gputally {

// Why NVIDIA's driver does not offer a card to this process.
struct UnusableCard {
  enum class Cause {
    kOtherDriver,  // Such as nouveau.
    kHidden,       // By a container or a device cgroup.
    kExcluded,     // By a parameter of NVIDIA's kernel module.
    kTooOld,       // The module is loaded and has not taken the card, which is older than Turing.
  };
  Cause cause = Cause::kOtherDriver;
  std::string driver;  // The kernel driver that has the card, if any.

  bool operator==(const UnusableCard&) const = default;
};

// The NVIDIA GPUs on the PCI bus, by their addresses as sysfs writes them, in order.
struct PciGpus {
  std::vector<std::string> expected;  // The driver should list these.
  // The driver is not to list these: they have another driver, are excluded, or are hidden by a
  // container. That can be a mishap, so it does not excuse a GPU that gputally has seen here.
  std::vector<std::string> withheld;
  std::vector<std::string> passed_through;  // Those of them that a virtual machine has.
  std::vector<std::string> driven;          // All that are bound to NVIDIA's kernel module.
  // The withheld ones that no virtual machine has, and the expected ones that seem too old.
  std::map<std::string, UnusableCard> unusable;

  bool operator==(const PciGpus&) const = default;
};

}  // namespace gputally
