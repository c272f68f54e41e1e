#pragma once

#include <prometheus/metric_family.h>

#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace gputally {

struct Label {
  std::string_view name;
  std::string value;
};
using Labels = std::vector<Label>;

Labels operator+(Labels labels, Label more);

// Collects the series of one family, and keeps out all that would make Prometheus reject the page:
// prometheus-cpp checks nothing.
class FamilyBuilder {
 public:
  FamilyBuilder(std::string name, std::string help, prometheus::MetricType type);

  // Does nothing if the value is unknown or not finite, or if the labels were added before. Label
  // values are repaired to valid UTF-8; an empty one is left out, which means the same.
  void Add(const Labels& labels, std::optional<double> value);

  prometheus::MetricFamily Finish() && { return std::move(family_); }

 private:
  prometheus::MetricFamily family_;
  std::unordered_set<std::string> added_;
};

}  // namespace gputally
