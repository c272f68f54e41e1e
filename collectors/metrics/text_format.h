#pragma once

#include <string>

#include "metrics/catalog.h"

namespace gputally {

// Prometheus' text format, version 0.0.4. A family without series gives nothing.
std::string Serialize(prometheus::MetricFamily family);

// The page at /metrics.
std::string RenderText(const Catalog& catalog, const Node& node);

}  // namespace gputally
