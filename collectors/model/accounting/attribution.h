#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "model/accounting/allocation.h"
#include "model/accounting/bill.h"
#include "model/inventory/report.h"

namespace gputally {

// Shares out the usage of one GPU, given the allocations on it. JobRegistry must have identified
// both. `awaited` is that of Allocations. Tenants for whom `publish` gives the same result are one.
// What the bill says of the GPU itself, and its dates, are left for the caller to fill in.
Bill Attribute(const Usage& usage, std::span<const Allocation> allocations,
               const std::set<std::string>& awaited, double joules,
               const std::function<Tenant(Tenant)>& publish);

}  // namespace gputally
