#pragma once

#include <optional>

#include "model/devices/report.h"
#include "model/time.h"

namespace gputally {

// Follows the board's energy counter, which is dear to read, and fills in between its readings
// from power. Each reading of the counter corrects the estimates before it. Not thread-safe.
class EnergyMeter {
 public:
  struct Step {
    double joules = 0;
    bool reset = false;    // The counter started again: the GPU was reset or the driver reloaded.
    bool invalid = false;  // The counter rose by more than a board can use.
  };

  Step Advance(const EnergyReading& reading, Time now);

  double total() const { return total_; }

 private:
  double total_ = 0;
  std::optional<double> counter_;
  Time counter_time_;
  double ahead_ = 0;  // Counted already, but not yet confirmed by the counter.
};

}  // namespace gputally
