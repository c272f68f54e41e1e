#pragma once

#include <compare>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/stay.h"
#include "model/devices/report.h"

namespace gputally {

struct Charge {
  double busy = 0;
  double held = 0;
  double joules = 0;
  // Of the present; nothing if the tenant has gone.
  std::optional<double> processes;
  std::optional<double> memory;
  std::optional<bool> allocated;  // Nothing too if it has only background processes that rest.
};

// One report's busy time and energy, each shared out in full.
struct Bill {
  std::string gpu;  // Its UUID.
  WallTime start;
  WallTime end;
  std::map<Tenant, Charge> charges;
  double split_seconds = 0;  // Busy time that was divided by estimate.
  double idle_joules = 0;    // Used while nobody held the GPU.
  std::vector<Stay> stays;   // What the held time of the charges is made of.
};

// Shares out the usage of one GPU, given the allocations on it. Owners for whom `publish` gives the
// same result are one owner. The bill's GPU and dates are left for the caller to fill in.
Bill Attribute(const Usage& usage, std::span<const Allocation> allocations, double joules,
               const std::function<Owner(Owner)>& publish = std::identity());

}  // namespace gputally
