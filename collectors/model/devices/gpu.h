#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/devices/background.h"
#include "model/devices/counter_filter.h"
#include "model/devices/energy_meter.h"
#include "model/devices/gpu_health.h"
#include "model/devices/load_history.h"
#include "model/devices/rates.h"
#include "model/devices/reason.h"
#include "model/devices/report.h"
#include "model/devices/stall_meter.h"
#include "model/devices/tally.h"
#include "model/devices/xid.h"
#include "model/devices/xid_matcher.h"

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

  std::map<int, XidCount> xids;
  EnumArray<XidCause, double> xid_events;
  XidMatcher xid_matcher;
  std::optional<std::pair<int, Time>> doubtful_xid;  // The latest that may yet prove fatal.

  GpuHealth health;
  // False while it may have been reset, or have come back, without our knowing yet.
  bool verdict_is_current = false;
  std::optional<Time> down_since;
  std::optional<WallTime> cured;    // See KnownGpu.
  std::optional<Time> last_reset;   // The latest that a reset which we have seen can have been.
  std::optional<Time> reload_seen;  // In the kernel log, since the GPU last answered.
  // Nothing if the state of a link is not known, or if MIG mode has switched the links off.
  std::optional<int> links_up;
  int most_links = 0;
  bool links_have_come_up = false;  // All of them, since it was last down.
  bool has_recovery_field = false;

  std::vector<GpuProcess> processes;
  BackgroundWork background_work;

  bool up() const { return condition != GpuCondition::kLost; }

  // Its busy share of the last minute.
  std::optional<double> RecentLoad(Time now) const {
    return up() ? load.Recent(now) : std::nullopt;
  }

  // Whether its encoder or its decoder is at work, which is no part of busy time.
  bool UsesVideoEngines() const;

  // Returns the energy used since the previous report, if the GPU tells.
  std::optional<EnergyMeter::Step> Update(const GpuReport& unfiltered, Time now);

  // Forgets all that describes the present; counters stay.
  void MarkDown();

  // Why it should get no work, be it a fault or only suspected; empty if it is healthy.
  std::vector<Reason> UnhealthyReasons() const;
  bool healthy() const { return UnhealthyReasons().empty(); }

  // Its UUID, its number in decimal, or its PCI address.
  bool IsNamed(std::string_view name) const;
  // As sysfs writes it; empty if it is not known.
  std::string PciAddress() const;

 private:
  void DropGauges(const Readings& increments);
  void UpdateParts(const GpuReport& report, Time now);
};

}  // namespace gputally
