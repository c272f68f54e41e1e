#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/gpu_names.h"

namespace gputally {

// The allocations of Slurm and of the job map, each tied to its GPU's UUID and given a start and an
// end. Once tied, an allocation stays with that GPU, however the indexes shift. Not thread-safe.
class Grants {
 public:
  // Those that have ended and wait for a report of their GPU, which may never come.
  static constexpr size_t kMaxEnded = 4096;

  // Replaces all that this source has allocated: what it no longer lists ends now.
  void Set(AllocationSource source, const std::vector<Allocation>& allocations, Time now);
  void SetSlurmOrder(SlurmOrder order) { order_ = std::move(order); }
  // Ties those to their GPUs that are not yet tied.
  void Tie(const Devices& devices);

  // Those that have not ended.
  std::vector<Allocation> On(const std::string& uuid) const;
  // For the bill that ends then. Those that have ended by that time come once more, and no more.
  std::vector<Allocation> Take(const std::string& uuid, Time until);

  // An allocation of this source whose GPU cannot be told, and why; empty if there is none.
  std::string Doubt(AllocationSource source) const;

 private:
  struct Grant {
    Allocation allocation;
    bool tied = false;
    std::string doubt;
  };
  // All that the source said, which tells whether it still lists the allocation.
  using Key = std::tuple<AllocationSource, Owner, std::string, int, std::optional<Time>>;

  std::map<Key, Grant> present_;
  std::vector<Grant> ended_;
  SlurmOrder order_;
};

}  // namespace gputally
