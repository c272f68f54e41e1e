#pragma once

#include <span>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/stay.h"

namespace gputally {

// Finds the held time of one GPU that no report has billed: Slurm's answer came late, or the driver
// was paused. Time in which another was billed for holding the GPU is not billed again. Not
// thread-safe.
class Arrears {
 public:
  // Notes time that has been billed.
  void Note(const std::vector<Stay>& stays);
  // The time before `until` in which these allocations held the GPU, and nobody was billed for it.
  std::vector<Stay> Find(std::span<const Allocation> allocations, Time until) const;

 private:
  std::vector<Stay> billed_;  // Without owners; merged, and in order of instance and time.
};

}  // namespace gputally
