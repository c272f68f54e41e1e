#pragma once

#include <compare>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "model/devices/report.h"

namespace gputally {

// An owner on a GPU, or on one of its MIG instances.
struct Tenant {
  int instance = kWholeGpu;
  Owner owner;

  auto operator<=>(const Tenant&) const = default;
};

// A claim on a GPU that needs no process: a lease.
struct Allocation {
  Owner owner;
  Time start;
  Time end = Time::max();
};

struct Claims {
  std::vector<Allocation> leases;
  std::map<int, std::vector<std::string>> jobs;  // From the job map, by instance.
};

struct Charge {
  double busy = 0;
  double held = 0;
  double joules = 0;
  // Of the present; nothing if the tenant has gone.
  std::optional<double> processes;
  std::optional<double> memory;
};

// One report's busy time and energy, each shared out in full.
struct Bill {
  std::map<Tenant, Charge> charges;
  double split_seconds = 0;  // Busy time that was divided by estimate.
  double idle_joules = 0;    // Used while nobody held the GPU.
};

// Owners for whom `publish` gives the same result are one owner.
Bill Attribute(const Usage& usage, const Claims& claims, double joules,
               const std::function<Owner(Owner)>& publish = std::identity());

}  // namespace gputally
