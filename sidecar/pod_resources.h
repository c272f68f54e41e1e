#pragma once

#include <string>
#include <string_view>
#include <vector>

// The kubelet's pod-resources API, version 1: the part that says who was given which device.
namespace gputally {

inline constexpr std::string_view kListPodResources = "/v1.PodResourcesLister/List";

struct PodDevice {
  enum class Source { kDevicePlugin, kDra };  // DRA is dynamic resource allocation.

  Source source = Source::kDevicePlugin;
  std::string provider;  // A resource such as nvidia.com/gpu, or a DRA driver.
  std::string id;
  std::string claim;    // The name of the DRA claim, in the pod's namespace.
  bool shared = false;  // DRA has given that claim only a share of the device.

  bool operator==(const PodDevice&) const = default;
};

struct PodContainer {
  std::string name;
  std::vector<PodDevice> devices;
};

struct Pod {
  std::string k8s_namespace;
  std::string name;
  std::vector<PodContainer> containers;
};

// Skips the fields that it does not know. Throws std::runtime_error for a damaged message.
std::vector<Pod> ParsePodList(std::string_view message);

}  // namespace gputally
