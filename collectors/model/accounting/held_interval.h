#pragma once

#include <functional>
#include <map>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/time.h"

namespace gputally {

// By what right a tenant is on a GPU. Those with the strongest claim have all of the held time.
enum class Claim {
  kTaken,     // A process or a lease.
  kPod,       // The kubelet gave it the GPU.
  kJobInPod,  // A process of a Slurm job that runs inside such a pod.
  kGiven,     // Any other scheduler gave it the GPU.
};

Claim ClaimOf(const Allocation& allocation);

// A stretch of time in which a tenant held a GPU, by a process or by an allocation.
struct HeldInterval {
  Tenant tenant;
  Time from;
  Time to;
  Claim claim = Claim::kTaken;
};

using Shares = std::map<Tenant, double>;

// Each tenant's held seconds. Those who hold a GPU or an instance at the same time share its
// seconds equally, however many intervals each of them has. Takes O(n log n).
Shares HeldSeconds(const std::vector<HeldInterval>& intervals);

// The parts of `interval` in which none of the chosen `others` was there.
std::vector<HeldInterval> Without(HeldInterval interval, const std::vector<HeldInterval>& others,
                                  const std::function<bool(const HeldInterval&)>& chosen);

// The parts of `intervals` in which no other job had a stronger one of `claims` to the same GPU or
// instance.
std::vector<HeldInterval> WithoutOutranked(const std::vector<HeldInterval>& intervals,
                                           std::vector<HeldInterval> claims);

}  // namespace gputally
