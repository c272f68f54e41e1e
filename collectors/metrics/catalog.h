#pragma once

#include <string>
#include <vector>

#include "metrics/metric.h"

namespace gputally {

// Every metric that gputally publishes.
class Catalog {
 public:
  explicit Catalog(bool with_dcgm = false);

  // Hands over one family at a time, so that they need not all be in memory at once.
  void Collect(const Node& node, const std::function<void(prometheus::MetricFamily)>& take) const;

  // The whole of docs/metrics.md.
  static std::string Reference();

 private:
  std::vector<Section> sections_;
};

}  // namespace gputally
