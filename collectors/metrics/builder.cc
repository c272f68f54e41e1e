#include "metrics/builder.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace gputally {
namespace {

constexpr size_t kMaxLabelBytes = 512;

// The format has an escape for a line feed, and none for other control characters.
std::string Repair(std::string_view value) {
  std::string repaired = RepairUtf8(value.substr(0, kMaxLabelBytes));
  std::ranges::replace_if(
      repaired, [](unsigned char c) { return (c < 0x20 && c != '\n') || c == 0x7F; }, '?');
  return repaired;
}

}  // namespace

Labels operator+(Labels labels, Label more) {
  labels.push_back(std::move(more));
  return labels;
}

FamilyBuilder::FamilyBuilder(std::string name, std::string help, prometheus::MetricType type) {
  std::ranges::replace_if(help, [](char c) { return c == '\n' || c == '\\'; }, ' ');
  family_.name = std::move(name);
  family_.help = std::move(help);
  family_.type = type;
}

void FamilyBuilder::Add(const Labels& labels, std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return;
  prometheus::ClientMetric series;
  series.label.reserve(labels.size());
  std::string key;
  for (const Label& label : labels) {
    if (label.value.empty()) continue;
    series.label.push_back({std::string(label.name), Repair(label.value)});
    key.append(label.name).append(1, '\0').append(series.label.back().value).append(1, '\0');
  }
  if (!added_.insert(std::move(key)).second) return;
  series.counter.value = *value;
  series.gauge.value = *value;
  family_.metric.push_back(std::move(series));
}

}  // namespace gputally
