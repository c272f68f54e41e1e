#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/enum_array.h"

namespace gputally {

// A figure by which a GPU is held against its twins, and against its own past. A twin is a GPU of
// the same model in the same node. More is always better.
enum class Measure {
  // From its readings. The link and the clock count only under load, since they fall to save power.
  kPcieLanes,
  kPcieGeneration,
  kNvLinks,
  kPowerLimit,
  kEccEnabled,
  kLoadedClock,
  // From `gputally test`.
  kMemoryRead,
  kMemoryWrite,
  kFp32,
  kFp64,
  kInteger,
  kTensor,
  kTrueClock,
  kCopyToGpu,
  kCopyFromGpu,
  kPeerCopy,
  kCount
};

using Measures = Values<Measure>;

struct MeasureRule {
  std::string_view name;  // For JSON, labels and the store. It never changes once released.
  std::string_view title;
  std::string_view unit;
  double scale;       // Of that unit.
  double weak_below;  // The share of the expected value. 0 where it is judged in another way.
  // False for a setting. An operator who changes it on all twins means it.
  bool against_past = true;
};

const MeasureRule& RuleOf(Measure measure);
std::optional<Measure> MeasureNamed(std::string_view name);
constexpr bool IsSpeedOfTest(Measure measure) { return measure >= Measure::kMemoryRead; }

// "3104 GB/s".
std::string MeasureText(Measure measure, double value);

// Keeps the greater of each.
void TakeBest(Measures& best, const Measures& more);

struct Expectations {
  Measures twins;     // The best of them.
  Measures past;      // Its own best.
  Measures ceilings;  // What its slot allows, or an operator has accepted. No more is expected.
};

struct Shortfall {
  double share = 1;  // Of what was expected.
  std::string text;  // "PCIe lanes: 4, where a twin has 16".
};

// Nothing unless the value is clearly below what is expected.
std::optional<Shortfall> ShortfallOf(Measure measure, double value, const Expectations& expected);

}  // namespace gputally
