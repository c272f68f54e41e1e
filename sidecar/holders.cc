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

void Add(const Pod& pod, const PodContainer& container, const PodDevice& device,
         const AdminClaims& admin, std::map<std::string, size_t>& unidentified, Holders& holders) {
  DeviceName name = NameOf(device);
  if (name.file.empty() && name.why_unknown.empty()) return;
  if (admin.IsAdmin(pod, device)) return;
  const bool has_names = IsName(pod.k8s_namespace) && IsName(pod.name) && IsName(container.name);
  if (!has_names) {
    name = {.why_unknown = "the namespace, pod or container has no valid name"};
  } else if (admin.IsDoubtful(pod, device)) {
    name = {.why_unknown =
                "another claim has it too, and which of them has admin access cannot be told; name "
                "that one's namespace in --admin-namespaces"};
  }
  const std::string line =
      fmt::format("namespace={} pod={} container={}", pod.k8s_namespace, pod.name, container.name);
  if (name.file.empty()) {
    const size_t number = unidentified.emplace(device.id, unidentified.size()).first->second;
    if (has_names) holders.unidentified[fmt::format("{}{}", kUnidentified, number)].insert(line);
    holders.left_out.insert(
        fmt::format("pod {}/{} has {} {}, which counts as held only while a process is on it: {}",
                    Printable(pod.k8s_namespace), Printable(pod.name), Printable(device.provider),
                    Printable(device.id), name.why_unknown));
    return;
  }
  holders.lines[name.file].insert(line);
}

}  // namespace

Holders HoldersOf(std::span<const Pod> pods, const AdminClaims& admin) {
  Holders holders;
  std::map<std::string, size_t> unidentified;  // A number for each such device's id.
  for (const Pod& pod : pods) {
    for (const PodContainer& container : pod.containers) {
      for (const PodDevice& device : container.devices) {
        Add(pod, container, device, admin, unidentified, holders);
      }
    }
  }
  return holders;
}

}  // namespace gputally
