#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "metrics/cuda_metrics.h"
#include "model/inventory/uuid.h"
#include "record/json.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

// A GPU that NVML knows, or CUDA, or both.
struct Device {
  const Gpu* gpu = nullptr;
  const CudaDevice* cuda = nullptr;

  const std::string& uuid() const { return gpu != nullptr ? gpu->identity.uuid : cuda->uuid; }
  const std::string& name() const { return cuda != nullptr ? cuda->name : gpu->identity.name; }
};

std::vector<Device> DevicesOf(const Node& node) {
  std::vector<Device> devices;
  devices.reserve(node.devices().gpus().size());
  for (const Gpu& gpu : node.devices().gpus())
    devices.push_back({&gpu, node.devices().CudaDeviceOf(gpu)});
  if (!node.devices().cuda()) return devices;
  for (const CudaDevice& cuda : node.devices().cuda()->devices) {
    const auto is_it = [&](const Gpu& gpu) { return CudaUuid(gpu.identity.uuid) == cuda.uuid; };
    if (std::ranges::none_of(node.devices().gpus(), is_it)) devices.push_back({nullptr, &cuda});
  }
  return devices;
}

std::string Line(std::string_view title, const std::string& value) {
  return value.empty() ? "" : fmt::format("  {:<32} {}\n", title, Printable(value));
}

std::string SizeOrNothing(std::optional<double> bytes) { return bytes ? FormatSize(*bytes) : ""; }

std::string AsText(const Node& node) {
  std::string text = "Host memory\n" +
                     Line("Physical", SizeOrNothing(node.host().memory().physical)) +
                     Line("Available", SizeOrNothing(node.host().memory().available)) +
                     Line("Limit of the cgroup", SizeOrNothing(node.host().memory().cgroup_limit)) +
                     Line(fmt::format("Usable ({:g}%)", node.host().memory_fraction() * 100),
                          SizeOrNothing(node.host().UsableMemory()));
  const std::vector<Device> devices = DevicesOf(node);
  if (devices.empty()) {
    const std::string& detail = node.devices().driver().detail;
    const double on_bus = node.devices().pci_gpus().value_or(0);
    if (const std::string why = node.devices().WhyNoGpus(); !why.empty())
      return text + "\nNo GPU can be read: " + Printable(why, 1000) + "\n";
    return text +
           (on_bus > 0
                ? fmt::format("\nThe PCI bus has {} NVIDIA GPU{}, but none can be read: ", on_bus,
                              on_bus == 1 ? "" : "s")
                : "\nNo GPUs: ") +
           (detail.empty() ? "the driver lists none" : Printable(detail)) + "\n";
  }
  for (const Device& device : devices) {
    const Gpu* gpu = device.gpu;
    text += fmt::format("\nGPU{}: {}\n", gpu != nullptr ? fmt::format(" {}", gpu->number) : "",
                        Printable(device.name()));
    text += Line("UUID", device.uuid());
    if (gpu != nullptr) text += Line("PCI bus", gpu->identity.pci_bus_id);
    if (device.cuda == nullptr) {
      const bool failed = node.devices().cuda() && !node.devices().cuda()->error.empty();
      text += Line("Memory", SizeOrNothing(gpu->tally[Reading::kMemoryTotal]));
      text += Line("CUDA properties", failed ? node.devices().cuda()->error : "not known");
      continue;
    }
    for (const auto& [title, value] : DescribeProperties(*device.cuda)) text += Line(title, value);
  }
  return text;
}

Json PropertiesOf(const CudaDevice& cuda) {
  Json json = Json::object();
  for (const CudaField& field : CudaFields()) {
    const auto on_axis = [&](int axis) { return WholeOrNull(cuda.properties[field.OnAxis(axis)]); };
    json[std::string(field.name)] =
        field.has_axes ? Json::array({on_axis(0), on_axis(1), on_axis(2)}) : on_axis(0);
  }
  return json;
}

std::string AsJson(const Node& node) {
  const bool cuda_failed = node.devices().cuda() && !node.devices().cuda()->error.empty();
  Json json = {{"host_memory",
                {{"physical_bytes", WholeOrNull(node.host().memory().physical)},
                 {"available_bytes", WholeOrNull(node.host().memory().available)},
                 {"cgroup_limit_bytes", WholeOrNull(node.host().memory().cgroup_limit)},
                 {"usable_ratio", node.host().memory_fraction()},
                 {"usable_bytes", WholeOrNull(node.host().UsableMemory())}}},
               {"driver_status", NameOf(node.devices().driver().status)},
               {"cuda_error", cuda_failed ? Json(node.devices().cuda()->error) : Json()},
               {"gpus", Json::array()}};
  for (const Device& device : DevicesOf(node)) {
    const Gpu* gpu = device.gpu;
    json["gpus"].push_back(
        {{"gpu", gpu != nullptr ? Json(gpu->number) : Json()},
         {"uuid", device.uuid()},
         {"name", device.name()},
         {"pci_bus_id", gpu != nullptr ? Json(gpu->identity.pci_bus_id) : Json()},
         {"cuda", device.cuda != nullptr ? PropertiesOf(*device.cuda) : Json()}});
  }
  return JsonText(json, 2) + '\n';
}

}  // namespace

void PrintDevices(const Settings& settings, bool json) {
  const Node node = CollectOnce(settings);
  Print(json ? AsJson(node) : AsText(node));
}

}  // namespace gputally
