#pragma once

#include <span>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/held_interval.h"

namespace gputally {

// Remembers in which time somebody was billed for holding one GPU. An allocation can then be billed
// afterwards for a stop, a pause or a late answer from Slurm, and no second is billed twice. Not
// thread-safe.
class BilledTime {
 public:
  void Note(const std::vector<HeldInterval>& intervals);

  // When these allocations held the GPU between the two times, and nobody was billed for it.
  std::vector<HeldInterval> Unbilled(std::span<const Allocation> allocations, Time from,
                                     Time until) const;

 private:
  std::vector<HeldInterval> billed_;  // Without owners; merged, and in order of instance and time.
};

}  // namespace gputally
