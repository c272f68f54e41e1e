#pragma once

#include <optional>

#include "model/inventory/rates.h"

namespace gputally {

// Finds a GPU that is busy but does nothing, as in a hung collective: a kernel runs all the time,
// yet no arithmetic pipe works and no data moves. Only GPM can tell that. Not thread-safe.
class StallMeter {
 public:
  // Call after each Rates::Update. Returns the stalled seconds to add: none until the stall has
  // lasted for `grace`, and then all since its start.
  double Update(const Tally& tally, const Rates& rates, Duration grace);
  // For a GPU that does not answer.
  void Interrupt();

  bool stalled() const { return stalled_; }
  // Nothing if the GPU has never had the readings that it takes.
  std::optional<double> total() const { return total_; }

 private:
  std::optional<double> total_;
  double suspected_ = 0;  // Seconds that look stalled, and are not yet counted.
  bool stalled_ = false;
};

}  // namespace gputally
