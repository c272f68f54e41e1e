#pragma once

#include <functional>
#include <map>
#include <vector>

#include "model/accounting/owner.h"
#include "model/time.h"

namespace gputally {

// A stretch of time in which a tenant held a GPU, by a process or by an allocation.
struct Stay {
  Tenant tenant;
  Time from;
  Time to;
};

using Shares = std::map<Tenant, double>;

// Each tenant's held seconds. Those who hold a GPU or an instance at the same time share its
// seconds equally, however many stays each of them has. Takes O(n log n).
Shares HeldSeconds(const std::vector<Stay>& stays);

// The parts of `stay` in which none of the chosen tenants of `others` was there.
std::vector<Stay> Without(Stay stay, const std::vector<Stay>& others,
                          const std::function<bool(const Tenant&)>& chosen);

}  // namespace gputally
