#include "sidecar/holders.h"

#include <fmt/core.h>

#include "base/text.h"
#include "sidecar/device_names.h"

namespace gputally {
namespace {

// Kubernetes allows no other name. Any other could add a field or a line to the job map.
bool IsName(std::string_view text) {
  return !text.empty() && text.size() <= 253 &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string::npos;
}

void Add(const Pod& pod, const PodContainer& container, const PodDevice& device, Holders& holders) {
  DeviceName name = NameOf(device);
  if (name.file.empty() && name.why_unknown.empty()) return;
  if (!IsName(pod.k8s_namespace) || !IsName(pod.name) || !IsName(container.name)) {
    name = {.why_unknown = "the namespace, pod or container has no valid name"};
  }
  if (name.file.empty()) {
    holders.left_out.insert(
        fmt::format("pod {}/{} has {} {}, which counts as held only while a process is on it: {}",
                    Printable(pod.k8s_namespace), Printable(pod.name), Printable(device.provider),
                    Printable(device.id), name.why_unknown));
    return;
  }
  holders.lines[name.file].insert(
      fmt::format("namespace={} pod={} container={}", pod.k8s_namespace, pod.name, container.name));
}

}  // namespace

Holders HoldersOf(std::span<const Pod> pods) {
  Holders holders;
  for (const Pod& pod : pods) {
    for (const PodContainer& container : pod.containers) {
      for (const PodDevice& device : container.devices) Add(pod, container, device, holders);
    }
  }
  return holders;
}

}  // namespace gputally
