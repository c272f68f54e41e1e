#pragma once

#include <optional>

#include "model/inventory/reading.h"

namespace gputally {

// The latest gauges and the running totals of one GPU, link or MIG instance. Not thread-safe.
class Tally {
 public:
  // Takes a full set of readings: what it lacks is unknown from now on. Totals go on from where
  // they were when they come back, and never fall, even if the hardware's counter resets or wraps.
  void Update(const Readings& readings);

  // Takes only the increments, from a device that does not answer. Gauges become unknown.
  void Suspend(const Readings& readings = {});

  // A gauge's value or a counter's total.
  std::optional<double> operator[](Reading reading) const;

  // A counter's total, even while its reading is unknown.
  double Total(Reading reading) const { return totals_[reading]; }

  // As it was last given: for a counter, the hardware's own value that CounterFilter accepted.
  std::optional<double> Latest(Reading reading) const { return latest_[reading]; }

 private:
  Readings latest_;
  EnumArray<Reading, double> totals_;
  EnumArray<Reading, double> hardware_;
};

}  // namespace gputally
