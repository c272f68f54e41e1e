#include <algorithm>
#include <vector>

#include "base/text.h"
#include "metrics/cuda_metrics.h"
#include "overview/sections.h"

namespace gputally {
namespace {

Html PropertiesOf(const CudaDevice& device) {
  Html rows;
  for (const auto& [title, value] : DescribeProperties(device)) {
    rows += Html(R"(<div class="pair"><dt>{}</dt><dd>{}</dd></div>)", title, value);
  }
  return Html("<p class=\"model\">{}</p><dl>{}</dl>", device.name, rows);
}

}  // namespace

// GPUs that are alike share a list.
Html CudaProperties(const Node& node) {
  struct Kind {
    Html properties;
    std::vector<std::string> gpus;
  };
  std::vector<Kind> kinds;
  for (const Gpu& gpu : node.devices().gpus()) {
    const CudaDevice* device = node.devices().CudaDeviceOf(gpu);
    if (device == nullptr) continue;
    Html properties = PropertiesOf(*device);
    auto kind = std::ranges::find(kinds, properties, &Kind::properties);
    if (kind == kinds.end()) kind = kinds.insert(kind, {std::move(properties)});
    kind->gpus.push_back(std::to_string(gpu.number));
  }
  Html sections;
  if (node.devices().cuda() && !node.devices().cuda()->error.empty() &&
      !node.devices().gpus().empty()) {
    sections = Html(R"(<p class="note banner warn">CUDA failed to describe the GPUs: )"
                    "<code>{}</code></p>",
                    node.devices().cuda()->error);
  }
  for (const Kind& kind : kinds) {
    sections += Html(
        R"(<section class="card cuda" data-key="cuda"><h2>CUDA properties of GPU {}</h2>{}</section>)",
        Join(kind.gpus, ", "), kind.properties);
  }
  return sections;
}

}  // namespace gputally
