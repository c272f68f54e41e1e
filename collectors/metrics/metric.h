#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "metrics/builder.h"
#include "model/node.h"

// The pieces of which the tables of metrics are made. One loop exports the tables, and another
// writes the reference from them.
namespace gputally {

// Where a family's series come from.
struct Series {
  std::string labels;  // For the reference, less those that the whole section has.
  std::function<void(const Node&, FamilyBuilder&)> add;
};

struct Metric {
  std::string name;
  prometheus::MetricType type;
  std::string help;
  Series series;
};

struct Section {
  std::string title;
  std::string introduction;  // Markdown.
  std::vector<Metric> metrics;
};

// The name gets the prefix "gputally_".
Metric Gauge(std::string_view name, std::string_view help, Series series);
Metric Counter(std::string_view name, std::string_view help, Series series);

using Number = std::optional<double>;

// One series without labels.
Series OfNode(Number (*value)(const Node&));

// One series for each GPU.
Series OfGpu(Number (*value)(const Gpu&));
Series Of(Reading reading);

// A series for each GPU and each value of one more label.
using Variants = std::vector<std::pair<std::string_view, Reading>>;
Series Of(std::string_view label, Variants variants);

// A series of value 1 for each GPU, whose label names the reading's value.
Series Named(std::string_view label, Reading reading, std::vector<std::string_view> names);

// Any series of each GPU. `add` is given the labels `gpu` and `uuid`.
Series ForEachGpu(std::string labels,
                  std::function<void(const Node&, const Gpu&, const Labels&, FamilyBuilder&)> add);

// For the reference: "`label`: one, two".
std::string Choices(std::string_view label, const std::vector<std::string_view>& values);

Section HostSection();
Section ExporterSection();
Section DriverSection();
Section GpuSection();
Section HealthSection();
Section BoardSection();
Section LinkSection();
Section ActivitySection();
Section MigSection();
Section CudaSection();
Section OwnerSection();
Section UsageSection();
Section MonthSection();
Section SchedulerSection();
Section DcgmSection();

}  // namespace gputally
