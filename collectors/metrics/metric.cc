#include "metrics/metric.h"

#include <fmt/format.h>

#include <ranges>

namespace gputally {

std::string Choices(std::string_view label, const std::vector<std::string_view>& values) {
  return fmt::format("`{}`: {}", label, fmt::join(values, ", "));
}

Metric Gauge(std::string_view name, std::string_view help, Series series) {
  return {"gputally_" + std::string(name), prometheus::MetricType::Gauge, std::string(help),
          std::move(series)};
}

Metric Counter(std::string_view name, std::string_view help, Series series) {
  Metric metric = Gauge(name, help, std::move(series));
  metric.type = prometheus::MetricType::Counter;
  return metric;
}

Series OfNode(Number (*value)(const Node&)) {
  return {"", [value](const Node& node, FamilyBuilder& family) { family.Add({}, value(node)); }};
}

Series ForEachGpu(std::string labels,
                  std::function<void(const Node&, const Gpu&, const Labels&, FamilyBuilder&)> add) {
  return {std::move(labels), [add = std::move(add)](const Node& node, FamilyBuilder& family) {
            for (const Gpu* gpu : node.devices().AllGpus()) {
              add(node, *gpu, {{"gpu", std::to_string(gpu->number)}, {"uuid", gpu->identity.uuid}},
                  family);
            }
          }};
}

Series OfGpu(Number (*value)(const Gpu&)) {
  return ForEachGpu("", [value](auto&, const Gpu& gpu, const Labels& labels, auto& family) {
    family.Add(labels, value(gpu));
  });
}

Series Of(Reading reading) {
  return ForEachGpu("", [reading](auto&, const Gpu& gpu, const Labels& labels, auto& family) {
    family.Add(labels, gpu.tally[reading]);
  });
}

Series Of(std::string_view label, Variants variants) {
  const auto names = std::views::keys(variants);
  std::string choices = Choices(label, {names.begin(), names.end()});
  return ForEachGpu(std::move(choices), [label, variants = std::move(variants)](
                                            auto&, const Gpu& gpu, auto& labels, auto& family) {
    for (const auto& [name, reading] : variants) {
      family.Add(labels + Label{label, std::string(name)}, gpu.tally[reading]);
    }
  });
}

Series Named(std::string_view label, Reading reading, std::vector<std::string_view> names) {
  std::string choices = Choices(label, names);
  return ForEachGpu(std::move(choices), [label, reading, names = std::move(names)](
                                            auto&, const Gpu& gpu, auto& labels, auto& family) {
    const Number value = gpu.tally[reading];
    if (!value) return;
    const auto code = static_cast<size_t>(*value);
    const std::string name = code < names.size() ? std::string(names[code]) : std::to_string(code);
    family.Add(labels + Label{label, name}, 1);
  });
}

}  // namespace gputally
