#include "metrics/text_format.h"

#include <prometheus/text_serializer.h>

#include <utility>
#include <vector>

namespace gputally {

std::string Serialize(prometheus::MetricFamily family) {
  if (family.metric.empty()) return {};
  std::vector<prometheus::MetricFamily> families;
  families.push_back(std::move(family));
  return prometheus::TextSerializer().Serialize(families);
}

std::string RenderText(const Catalog& catalog, const Node& node) {
  std::string page;
  catalog.Collect(node,
                  [&](prometheus::MetricFamily family) { page += Serialize(std::move(family)); });
  return page;
}

}  // namespace gputally
