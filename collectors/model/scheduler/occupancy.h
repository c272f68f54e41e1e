#pragma once

#include <map>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/devices/gpu.h"

namespace gputally {

// Who is on one GPU, summed up once so that each of many jobs can be judged against it quickly.
class Occupancy {
 public:
  // As one job sees it: its own allocations, and those of its ancestors, are not in its way.
  struct View {
    int users = 0;  // Allocations, and processes outside any of them.
    bool exclusive = false;
    bool own = false;     // The job or one of its ancestors has an allocation here.
    double promised = 0;  // Memory that allocations have yet to take.
  };

  Occupancy(const Gpu& gpu, const std::vector<Allocation>& allocations, Time now);

  // For an allocation that has just been made, and so has no process on the GPU yet.
  void Add(const Allocation& allocation);

  // `lineage` is the job's process and its ancestors.
  View SeenBy(const std::vector<ProcessId>& lineage) const;
  // The GPU's busy share of the last minute. Unknown load counts as full.
  double load() const { return load_; }

 private:
  struct Holder {
    bool exclusive = false;
    double untaken = 0;  // Promised memory, less what its processes use.
    int processes = 0;   // Those for which it is the nearest holder.
  };

  std::map<ProcessId, Holder> holders_;
  int users_ = 0;
  int exclusive_ = 0;
  double promised_ = 0;
  double load_;
};

}  // namespace gputally
