#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/devices/counter_filter.h"
#include "model/devices/energy_meter.h"
#include "model/devices/load_history.h"
#include "model/devices/rates.h"
#include "model/devices/reason.h"
#include "model/devices/report.h"
#include "model/devices/tally.h"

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

struct XidCount {
  double count = 0;
  WallTime last;
};

// All that is known about one GPU. The record stays when the driver child is replaced, and when
// the GPU itself goes away. Only Devices changes it.
struct Gpu {
  int number = 0;  // Its NVML index when first seen: the `gpu` label.
  GpuIdentity identity;
  GpuCondition condition = GpuCondition::kLost;
  Time last_report;

  Tally tally;
  Rates rates;
  std::map<int, Tally> links;
  std::map<int, MigInstance> instances;
  CounterFilter counter_filter;
  EnergyMeter energy_meter;
  bool has_energy = false;
  LoadHistory load;

  std::map<int, XidCount> xids;
  std::optional<int> hardware_xid;  // The first since the GPU was last known to be sound.
  EnumArray<Reading, bool> symptoms;

  std::vector<GpuProcess> processes;

  bool up() const { return condition != GpuCondition::kLost; }

  // Its busy share of the last minute.
  std::optional<double> RecentLoad(Time now) const {
    return up() ? load.Recent(now) : std::nullopt;
  }

  // Returns the energy used since the previous report, if the GPU tells.
  std::optional<EnergyMeter::Step> Update(const GpuReport& unfiltered, Time now);

  // Forgets all that describes the present; counters stay.
  void MarkDown();

  void CountXid(int xid, WallTime now);

  void ClearFault();

  // Why it should get no work; empty if it is healthy.
  std::vector<Reason> UnhealthyReasons() const;
  bool healthy() const { return UnhealthyReasons().empty(); }

  // Its UUID, or its number in decimal.
  bool IsNamed(std::string_view name) const;

 private:
  void DropGauges(const Readings& increments);
  void UpdateParts(const GpuReport& report, Time now);
};

}  // namespace gputally
