#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/devices/counter_filter.h"
#include "model/devices/energy_meter.h"
#include "model/devices/load_history.h"
#include "model/devices/report.h"
#include "model/devices/tally.h"

namespace gputally {

struct MigInstance {
  std::string uuid;
  std::string profile;
  Tally tally;
};

struct XidCount {
  double count = 0;
  double last_timestamp = 0;  // Seconds since the Unix epoch.
};

// All that is known about one GPU. It outlives the driver child, and the GPU too.
struct Gpu {
  int number = 0;  // Its NVML index when first seen: the `gpu` label.
  GpuIdentity identity;
  GpuCondition condition = GpuCondition::kLost;
  Time last_report;

  Tally tally;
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
  std::optional<double> split_seconds;
  std::optional<double> idle_joules;
  double held_idle_seconds = 0;  // How long it has been held and idle without a break.

  bool up() const { return condition != GpuCondition::kLost; }

  // Its busy share of the last minute.
  std::optional<double> RecentLoad(Time now) const {
    return up() ? load.Recent(now) : std::nullopt;
  }

  // Returns the joules used since the previous report, if the GPU tells.
  std::optional<double> Update(const GpuReport& report, Time now);

  // Forgets all that describes the present; counters stay.
  void MarkDown();

  void CountXid(int xid, double timestamp);

  // Why it should get no work; empty if it is healthy.
  std::vector<std::string_view> UnhealthyReasons() const;

  // Its UUID, or its number in decimal.
  bool IsNamed(std::string_view name) const;

 private:
  void DropGauges(const Readings& increments);
  void UpdateParts(const GpuReport& report);
};

}  // namespace gputally
