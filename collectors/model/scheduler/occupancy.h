#pragma once

#include <map>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/inventory/gpu.h"

namespace gputally {

// Who is on one GPU, summed up once so that each of many jobs can be judged against it quickly.
class Occupancy {
 public:
  // As one job sees it. Its own leases, those of its ancestors, and the Slurm job or the pod that
  // it is a part of, are not in its way.
  struct View {
    int users = 0;  // Slurm jobs and pods, leases outside those, and processes outside either.
    int leases = 0;
    int unstarted = 0;  // Leases that have no process on the GPU yet.
    bool exclusive = false;
    bool own_lease = false;
    bool own_allocation = false;
    const Owner* given_to = nullptr;  // Another Slurm job or pod that was given the GPU.
    double promised = 0;              // Memory that leases have yet to take.
  };

  // `given` is what Slurm and the job map have allocated on the GPU.
  Occupancy(const Gpu& gpu, const std::vector<Allocation>& leases,
            const std::vector<Allocation>& given, Time now);

  // For a lease that has just been granted, and so has no process on the GPU yet.
  void Add(const Allocation& lease);

  // `lineage` is the job's process and its ancestors. The view points into this object.
  View SeenBy(const std::vector<ProcessId>& lineage, const Owner& owner) const;
  // The GPU's busy share of the last minute, or its video load if that is more. Unknown load counts
  // as full.
  double load() const { return load_; }
  // Whether it is known to have no process, apart from idle background ones, and no memory that
  // one which cannot be seen may hold.
  bool vacant() const { return vacant_; }

 private:
  struct Holder {
    bool exclusive = false;
    double untaken = 0;  // Promised memory, less what its processes use.
    int processes = 0;   // Those for which it is the nearest holder.
    bool started = false;
  };
  // A Slurm job or a pod.
  struct Grantee {
    std::vector<Allocation> allocations;  // Slurm and the job map may both tell of one job.
    int users = 0;                        // Its leases, and its processes outside them.

    bool Covers(const Owner& owner) const;
  };

  void AddGrantee(const Allocation& allocation);
  void AddProcess(const GpuProcess& process, bool is_user);
  void AddUser(const Owner& owner);

  std::map<ProcessId, Holder> holders_;
  std::vector<Grantee> grantees_;
  int users_ = 0;
  int unstarted_ = 0;
  int exclusive_ = 0;
  double promised_ = 0;
  double load_;
  bool vacant_;
};

}  // namespace gputally
