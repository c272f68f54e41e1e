#pragma once

#include <functional>
#include <span>

#include "model/accounting/allocation.h"
#include "model/accounting/bill.h"
#include "model/devices/report.h"

namespace gputally {

// Shares out the usage of one GPU, given the allocations on it. Owners for whom `publish` gives the
// same result are one owner. What the bill says of the GPU itself, and its dates, are left for the
// caller to fill in.
Bill Attribute(const Usage& usage, std::span<const Allocation> allocations, double joules,
               const std::function<Owner(Owner)>& publish = std::identity());

}  // namespace gputally
