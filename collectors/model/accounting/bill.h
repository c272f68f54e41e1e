#pragma once

#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/accounting/held_interval.h"

namespace gputally {

struct Charge {
  double busy = 0;
  double held = 0;
  double joules = 0;
  // Of the present; nothing if the tenant has gone.
  std::optional<double> processes;
  std::optional<double> memory;
  std::optional<bool> allocated;  // Nothing too if it has only background processes that rest.
  // Of one bill's period, for receipts.
  double estimated = 0;  // The part of `busy` that rests on an estimate.
  bool had_process = false;
  std::optional<double> peak_memory;

  // Of its job's labels.
  bool settled = true;   // They are final, as in JobRecord.
  bool unnamed = false;  // They have an id in place of a name that is expected any moment.
};

inline bool IsFree(const Charge& charge) {
  return charge.held == 0 && charge.busy == 0 && charge.joules == 0;
}

// A whole GPU, or one of its MIG instances.
struct BilledDevice {
  int number = 0;  // These three are the board's.
  std::string uuid;
  std::string name;
  int instance = kWholeGpu;
  std::string mig_profile;  // Empty for a whole GPU.

  auto operator<=>(const BilledDevice&) const = default;
};

// What a device did in a bill's period, whoever was on it. Times are in seconds.
struct DeviceFacts {
  BilledDevice device;
  std::optional<double> total_memory;
  double observed = 0;  // The time for which its busy time is known.
  double throttled = 0;
  double stalled = 0;
  double profiled = 0;
  double sm_active = 0;
  double tensor_active = 0;
  double gpu_busy = 0;      // The GPU's busy time, whoever caused it.
  double power_capped = 0;  // These three are the causes of `throttled`. They can overlap.
  double overheated = 0;
  double power_braked = 0;
};

// One report's busy time and energy, each shared out in full.
struct Bill {
  std::string gpu;  // Its UUID.
  WallTime start;
  WallTime end;
  std::map<Tenant, Charge> charges;
  double split_seconds = 0;                  // Busy time that was divided by estimate.
  double idle_joules = 0;                    // Used while nobody held the GPU.
  std::vector<HeldInterval> held_intervals;  // What the held time of the charges is made of.
  // When each process was there, even if the GPU was given to another, who has the held time.
  std::vector<HeldInterval> process_intervals;

  Moment reported;                     // It dates the held intervals.
  bool listed = true;                  // Whether it is known who is on the GPU at the end.
  double watched_seconds = 0;          // The time for which that was known.
  std::map<int, DeviceFacts> devices;  // By instance: the whole GPU, and each that is charged for.
};

}  // namespace gputally
