#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/enum_array.h"
#include "model/inventory/report.h"
#include "model/time.h"
#include "sampler/owners/resolver.h"

namespace gputally::nvml {

// Readings that are switched on and off together.
enum class Group {
  kCore,
  kEcc,
  kXid,
  kThrottle,
  kModes,
  kPcie,
  kNvLink,
  kVideo,
  kGpm,
  kMig,
  kCount
};

// Where the previous child left off with a GPU, so that a restart loses no busy or held time.
struct Handover {
  std::string uuid;
  Time time;  // Of its last list of processes.
  std::optional<std::vector<GpuProcess>> processes;
  std::optional<Duration> sample_cursor;
};

struct Options {
  std::string library;
  Time epoch;  // Reports are due at whole intervals after it, so that all arrive together.
  Duration interval{0};
  Duration timeout{0};
  EnumArray<Group, bool> groups;
  bool let_sleep = false;
  std::string sysfs;
  std::optional<OwnerPaths> owners;  // Nothing if processes are not to be listed.
  std::vector<std::string> skip_gpus;
  std::map<int, Time> quarantine;  // By index: GPUs that are not to be touched before that time.
  std::vector<Handover> handovers;

  // How often the costly readings that change slowly are read.
  Duration SlowPace() const {
    return std::max(interval, std::min<Duration>(6 * interval, std::chrono::minutes(1)));
  }
  // How often the energy counter is read while no process comes or goes.
  Duration EnergyPace(bool in_use) const {
    return (in_use ? 1 : 5) * std::min<Duration>(12 * interval, std::chrono::minutes(1));
  }
  // How often GPM is read while the GPU works.
  Duration ActivityPace() const {
    return std::min<Duration>(3 * interval, std::chrono::seconds(15));
  }
};

// Called from several threads at once.
using Sink = std::function<void(const DriverMessage&)>;

}  // namespace gputally::nvml
