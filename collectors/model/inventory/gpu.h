#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/health/gpu_health.h"
#include "model/health/reason.h"
#include "model/health/stall_meter.h"
#include "model/health/xid.h"
#include "model/health/xid_matcher.h"
#include "model/inventory/background.h"
#include "model/inventory/counter_filter.h"
#include "model/inventory/energy_meter.h"
#include "model/inventory/load_history.h"
#include "model/inventory/rates.h"
#include "model/inventory/report.h"
#include "model/inventory/tally.h"
#include "model/inventory/throttle_meter.h"

namespace gputally {

struct MigInstance {
  std::string uuid;
  std::string profile;
  Tally tally;
  Rates rates;

  void Suspend() {
    tally.Suspend();
    rates = {};
  }
};

enum class Absence {
  kUnheard,  // This driver child has said nothing of it.
  kSilent,   // A call to it hangs.
  kLate,     // That call has come back, with readings that are too old.
  kLost,     // The driver answers with an error.
};

struct XidCount {
  double count = 0;
  WallTime last;
};

// All that is known about one GPU. The record stays when the driver child is replaced, and when
// the GPU itself goes away. Only Devices changes it.
struct Gpu {
  int number = 0;  // The `gpu` label: its NVML index when first seen, if no other had that.
  GpuIdentity identity;
  GpuCondition condition = GpuCondition::kLost;
  Time last_report;
  Absence absence = Absence::kUnheard;  // Of a GPU that is not up.

  Tally tally;
  Rates rates;
  std::map<int, Tally> links;
  std::map<int, MigInstance> instances;
  CounterFilter counter_filter;
  EnergyMeter energy_meter;
  bool has_energy = false;
  bool unified_memory = false;
  LoadHistory load;
  StallMeter stall;
  ThrottleMeter throttle_meter;

  std::map<int, XidCount> xids;
  EnumArray<XidCause, double> xid_events;
  XidMatcher xid_matcher;
  GpuHealth health;

  std::vector<GpuProcess> processes;
  BackgroundWork background_work;

  bool up() const { return condition != GpuCondition::kLost; }

  // Its busy share of the last minute.
  std::optional<double> RecentLoad(Time now) const {
    return up() ? load.Recent(now) : std::nullopt;
  }

  // Whether it was busy for most of its latest report. A board in MIG mode has no busy time.
  bool IsLoaded() const { return rates.busy().value_or(processes.empty() ? 0 : 1) > 0.5; }
  // The memory in use, if that is much; and the same, if also no process is on the GPU.
  std::optional<double> MuchMemoryUsed() const;
  std::optional<double> UnexplainedMemory() const;
  // Whether its encoder or its decoder is at work, which is no part of busy time.
  bool UsesVideoEngines() const;

  // Returns the energy used since the previous report, if the GPU tells.
  std::optional<EnergyMeter::Step> Update(const GpuReport& unfiltered, Time now);

  // Forgets all that describes the present; counters stay.
  void MarkDown();

  // What a later run must know of it; and merges in what an earlier run knew.
  KnownGpu Remembered() const;
  void Recall(const KnownGpu& known);

  // Why it should get no work, be it a fault or only suspected; empty if it is healthy.
  std::vector<Reason> UnhealthyReasons() const;
  bool healthy() const { return UnhealthyReasons().empty(); }

  // Its UUID, its number in decimal, its serial number or its PCI address.
  bool IsNamed(std::string_view name) const;
  // As sysfs writes it; empty if it is not known.
  std::string PciAddress() const;

 private:
  void DropGauges(const Readings& increments);
  void UpdateParts(const GpuReport& report, Time now);
};

}  // namespace gputally
