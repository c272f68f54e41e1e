#include "metrics/catalog.h"

#include <fmt/core.h>

namespace gputally {
namespace {

constexpr std::string_view kPreface = R"(# Metrics

<!-- Made by `gputally reference metrics` from the tables in collectors/metrics. -->

- Values are in base units, and ratios run from 0 to 1. [Terms](terms.md) explains the words.
- A reading that is unsupported, invalid or stale has no series. It is never 0 or the last value.
- Each series about a GPU has the labels `gpu` (its NVML index when first seen) and `uuid`. Join on
  `uuid`: indexes shift when a GPU is lost. A GPU that has never answered has no `uuid`.
- A GPU that is down keeps its identity and its counters, and has no live gauges.
- Counters that the hardware keeps start at the hardware's value, and go on rising if it resets or
  wraps. Those of owners and of usage go on across a restart. The others start at 0 when gputally
  starts.

[An example from a real GPU](example-scrape.txt) shows a whole page.
)";

}  // namespace

Catalog::Catalog(bool with_dcgm) {
  for (const auto section : {HostSection, DriverSection, GpuSection, HealthSection, BoardSection,
                             LinkSection, ActivitySection, MigSection, CudaSection, OwnerSection,
                             UsageSection, MonthSection, SchedulerSection, ExporterSection}) {
    sections_.push_back(section());
  }
  if (with_dcgm) sections_.push_back(DcgmSection());
}

void Catalog::Collect(const Node& node,
                      const std::function<void(prometheus::MetricFamily)>& take) const {
  for (const Section& section : sections_) {
    for (const Metric& metric : section.metrics) {
      FamilyBuilder family(metric.name, metric.help, metric.type);
      metric.series.add(node, family);
      take(std::move(family).Finish());
    }
  }
}

std::string Catalog::Reference() {
  const Catalog all(/*with_dcgm=*/true);
  std::string text(kPreface);
  for (const Section& section : all.sections_) {
    text += fmt::format("\n## {}\n\n{}\n\n", section.title, section.introduction);
    text += "| Metric | Type | More labels | Meaning |\n|---|---|---|---|\n";
    for (const Metric& metric : section.metrics) {
      text += fmt::format("| `{}` | {} | {} | {} |\n", metric.name,
                          metric.type == prometheus::MetricType::Counter ? "counter" : "gauge",
                          metric.series.labels, metric.help);
    }
  }
  return text;
}

}  // namespace gputally
