// The commands that read the node once, with no daemon.

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "metrics/catalog.h"
#include "metrics/cuda_metrics.h"
#include "supervisor/collector.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

Node CollectOnce(Settings settings) {
  // A silent driver is given up on after an interval and the timeout.
  settings.collect.interval = std::chrono::seconds(1);
  EventLoop loop;
  Collector collector(loop, settings, [] {});
  loop.RunUntil([&] { return collector.ready(); });
  Node node = collector.Snapshot();
  collector.ShutDown();
  return node;
}

// A GPU that NVML knows, or CUDA, or both.
struct Device {
  const Gpu* gpu = nullptr;
  const CudaDevice* cuda = nullptr;

  const std::string& uuid() const { return gpu != nullptr ? gpu->identity.uuid : cuda->uuid; }
  const std::string& name() const { return cuda != nullptr ? cuda->name : gpu->identity.name; }
};

std::vector<Device> DevicesOf(const Node& node) {
  std::vector<Device> devices;
  devices.reserve(node.gpus.size());
  for (const Gpu& gpu : node.gpus) devices.push_back({&gpu, node.CudaDeviceOf(gpu)});
  if (!node.cuda) return devices;
  for (const CudaDevice& cuda : node.cuda->devices) {
    if (node.FindGpu(cuda.uuid) == nullptr) devices.push_back({nullptr, &cuda});
  }
  return devices;
}

std::string Row(std::string_view title, const std::string& value) {
  return value.empty() ? "" : fmt::format("  {:<32} {}\n", title, Printable(value));
}

std::string Size(std::optional<double> bytes) { return bytes ? FormatSize(*bytes) : ""; }

std::string AsText(const Node& node) {
  std::string text = "Host memory\n" + Row("Physical", Size(node.memory.physical)) +
                     Row("Available", Size(node.memory.available)) +
                     Row("Limit of the cgroup", Size(node.memory.cgroup_limit)) +
                     Row(fmt::format("Usable ({:g}%)", node.memory_fraction * 100),
                         Size(node.memory.Usable(node.memory_fraction)));
  const std::vector<Device> devices = DevicesOf(node);
  if (devices.empty()) {
    const std::string& detail = node.driver.detail;
    return text + "\nNo GPUs: " + (detail.empty() ? "the driver lists none" : Printable(detail)) +
           "\n";
  }
  for (const Device& device : devices) {
    const Gpu* gpu = device.gpu;
    text += fmt::format("\nGPU{}: {}\n", gpu != nullptr ? fmt::format(" {}", gpu->number) : "",
                        Printable(device.name()));
    text += Row("UUID", device.uuid());
    if (gpu != nullptr) text += Row("PCI bus", gpu->identity.pci_bus_id);
    if (device.cuda == nullptr) {
      const bool failed = node.cuda && !node.cuda->error.empty();
      text += Row("Memory", Size(gpu->tally[Reading::kMemoryTotal]));
      text += Row("CUDA properties", failed ? node.cuda->error : "not known");
      continue;
    }
    for (const auto& [title, value] : DescribeProperties(*device.cuda)) text += Row(title, value);
  }
  return text;
}

Json Whole(std::optional<double> value) { return value ? Json(std::llround(*value)) : Json(); }

Json PropertiesOf(const CudaDevice& cuda) {
  Json json = Json::object();
  for (const CudaField& field : CudaFields()) {
    const auto on_axis = [&](int axis) { return Whole(cuda.properties[field.OnAxis(axis)]); };
    json[std::string(field.name)] =
        field.has_axes ? Json::array({on_axis(0), on_axis(1), on_axis(2)}) : on_axis(0);
  }
  return json;
}

std::string AsJson(const Node& node) {
  const bool cuda_failed = node.cuda && !node.cuda->error.empty();
  Json json = {{"host_memory",
                {{"physical_bytes", Whole(node.memory.physical)},
                 {"available_bytes", Whole(node.memory.available)},
                 {"cgroup_limit_bytes", Whole(node.memory.cgroup_limit)},
                 {"usable_ratio", node.memory_fraction},
                 {"usable_bytes", Whole(node.memory.Usable(node.memory_fraction))}}},
               {"driver_status", NameOf(node.driver.status)},
               {"cuda_error", cuda_failed ? Json(node.cuda->error) : Json()},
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
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

void PrintMetrics(const Settings& settings) {
  Print(Catalog(settings.compat.dcgm).Render(CollectOnce(settings)));
}

void PrintDevices(const Settings& settings, bool json) {
  const Node node = CollectOnce(settings);
  Print(json ? AsJson(node) : AsText(node));
}

}  // namespace gputally
