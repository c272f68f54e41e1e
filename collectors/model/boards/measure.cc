#include "model/boards/measure.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace gputally {
namespace {

// Healthy twins differ by about a tenth under heavy work, as their chips and their cooling do.
constexpr double kWeakSpeed = 0.8;
// In a virtual machine, a healthy GPU's copies vary by a factor of two from one test to the next.
constexpr double kWeakCopy = 0.33;

constexpr MeasureRule kMeasureRules[] = {
    {"pcie_lanes", "PCIe lanes under load", "", 1, 1},
    {"pcie_generation", "PCIe generation under load", "", 1, 1},
    {"nvlinks", "NVLinks up", "", 1, 1, false},
    {"power_limit", "power limit", " W", 1, 0.8, false},
    {"ecc_enabled", "ECC", "", 1, 1, false},
    {"loaded_clock", "clock under load", " MHz", 1e6, 0.6},
    {"memory_read", "memory reads", " GB/s", 1e9, kWeakSpeed},
    {"memory_write", "memory writes", " GB/s", 1e9, kWeakSpeed},
    {"fp32", "FP32 work", " GFLOP/s", 1e9, kWeakSpeed},
    {"fp64", "FP64 work", " GFLOP/s", 1e9, kWeakSpeed},
    {"integer", "integer work", " GOP/s", 1e9, kWeakSpeed},
    {"tensor", "tensor work", " GFLOP/s", 1e9, kWeakSpeed},
    {"clock", "true clock", " MHz", 1e6, kWeakSpeed},
    {"copy_to_gpu", "copies to the GPU", " GB/s", 1e9, kWeakCopy},
    {"copy_from_gpu", "copies from the GPU", " GB/s", 1e9, kWeakCopy},
    {"peer_copy", "copies to a peer", " GB/s", 1e9, 0},
};
static_assert(std::size(kMeasureRules) == Measures::kSize);

}  // namespace

const MeasureRule& RuleOf(Measure measure) { return kMeasureRules[static_cast<size_t>(measure)]; }

std::optional<Measure> MeasureNamed(std::string_view name) {
  for (const Measure measure : Measures::Keys()) {
    if (RuleOf(measure).name == name) return measure;
  }
  return std::nullopt;
}

std::string MeasureText(Measure measure, double value) {
  if (measure == Measure::kEccEnabled) return value > 0 ? "on" : "off";
  const MeasureRule& rule = RuleOf(measure);
  const long long tenths = std::llround(10 * value / rule.scale);
  const bool is_whole = tenths >= 100 || tenths % 10 == 0;
  return (is_whole ? std::to_string((tenths + 5) / 10)
                   : std::to_string(tenths / 10) + "." + std::to_string(tenths % 10)) +
         std::string(rule.unit);
}

void TakeBest(Measures& best, const Measures& more) {
  for (const Measure measure : Measures::Keys())
    best[measure] = std::max(best[measure], more[measure]);
}

std::optional<Shortfall> ShortfallOf(Measure measure, double value, const Expectations& expected) {
  const MeasureRule& rule = RuleOf(measure);
  const double twins = expected.twins[measure].value_or(0);
  const double past = rule.against_past ? expected.past[measure].value_or(0) : 0;
  const double best = std::max(twins, past);
  const double due = std::min(best, expected.ceilings[measure].value_or(best));
  if (value >= rule.weak_below * due) return std::nullopt;
  return Shortfall{value / due, std::string(rule.title) + ": " + MeasureText(measure, value) +
                                    (twins > past ? ", where a twin has " : ", where it had ") +
                                    MeasureText(measure, best)};
}

}  // namespace gputally
