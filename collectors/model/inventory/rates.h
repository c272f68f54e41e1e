#pragma once

#include <optional>
#include <utility>

#include "model/inventory/tally.h"
#include "model/time.h"

namespace gputally {

// How fast the counters of one GPU or MIG instance grew over its latest report. After a report too
// short to measure anything, the earlier rate stands. Not thread-safe.
class Rates {
 public:
  // Call after each Tally::Update.
  void Update(const Tally& tally, Time now);

  // Of a counter that GPM measures, such as Reading::kTensorActive, in its unit a second.
  std::optional<double> operator[](Reading reading) const { return profiled_[reading]; }
  // Busy over observed time.
  std::optional<double> busy() const { return busy_; }
  // Bytes a second, in both directions.
  std::optional<double> nvlink() const { return nvlink_; }

 private:
  void UpdateNvLink(const Tally& tally, Time now);

  Readings profiled_;
  std::optional<double> busy_;
  std::optional<double> nvlink_;
  std::optional<std::pair<Time, double>> nvlink_start_;
};

}  // namespace gputally
