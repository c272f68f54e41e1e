#include "sidecar/pod_resources.h"

#include <fmt/core.h>

#include <protozero/pbf_reader.hpp>
#include <stdexcept>

namespace gputally {
namespace {

using Message = protozero::data_view;

// The numbers of the fields, from k8s.io/kubelet/pkg/apis/podresources/v1/api.proto.
constexpr uint32_t kReplyPods = 1;
constexpr uint32_t kPodName = 1;
constexpr uint32_t kPodNamespace = 2;
constexpr uint32_t kPodContainers = 3;
constexpr uint32_t kContainerName = 1;
constexpr uint32_t kContainerDevices = 2;
constexpr uint32_t kContainerClaims = 5;
constexpr uint32_t kDevicesResource = 1;
constexpr uint32_t kDevicesIds = 2;
constexpr uint32_t kClaimName = 2;
constexpr uint32_t kClaimResources = 4;
constexpr uint32_t kResourceDriver = 2;
constexpr uint32_t kResourceDevice = 4;
constexpr uint32_t kResourceShare = 5;

// Every value of a field that holds text or a message.
std::vector<Message> Repeated(Message message, uint32_t field) {
  std::vector<Message> values;
  protozero::pbf_reader reader(message);
  while (reader.next(field, protozero::pbf_wire_type::length_delimited)) {
    values.push_back(reader.get_view());
  }
  return values;
}

std::string Text(Message message, uint32_t field) {
  const std::vector<Message> values = Repeated(message, field);
  return values.empty() ? "" : values.back().to_string();
}

PodContainer ParseContainer(Message message) {
  PodContainer container = {.name = Text(message, kContainerName)};
  for (const Message devices : Repeated(message, kContainerDevices)) {
    const std::string resource = Text(devices, kDevicesResource);
    for (const Message id : Repeated(devices, kDevicesIds)) {
      container.devices.push_back({PodDevice::Source::kDevicePlugin, resource, id.to_string()});
    }
  }
  for (const Message claim : Repeated(message, kContainerClaims)) {
    for (const Message resource : Repeated(claim, kClaimResources)) {
      container.devices.push_back({PodDevice::Source::kDra, Text(resource, kResourceDriver),
                                   Text(resource, kResourceDevice), Text(claim, kClaimName),
                                   !Text(resource, kResourceShare).empty()});
    }
  }
  return container;
}

Pod ParsePod(Message message) {
  Pod pod = {.k8s_namespace = Text(message, kPodNamespace), .name = Text(message, kPodName)};
  for (const Message container : Repeated(message, kPodContainers)) {
    pod.containers.push_back(ParseContainer(container));
  }
  return pod;
}

}  // namespace

std::vector<Pod> ParsePodList(std::string_view message) try {
  std::vector<Pod> pods;
  for (const Message pod : Repeated({message.data(), message.size()}, kReplyPods)) {
    pods.push_back(ParsePod(pod));
  }
  return pods;
} catch (const protozero::exception& error) {
  throw std::runtime_error(fmt::format("the reply is not valid protobuf: {}", error.what()));
}

}  // namespace gputally
