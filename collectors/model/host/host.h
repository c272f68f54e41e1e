#pragma once

#include <algorithm>
#include <optional>

namespace gputally {

// In bytes.
struct HostMemory {
  std::optional<double> physical;
  std::optional<double> available;
  std::optional<double> cgroup_limit;
  bool limit_unknown = false;  // A cgroup is named, and has not been read.

  std::optional<double> Usable(double fraction) const {
    if (!physical || limit_unknown) return std::nullopt;
    return fraction * std::min(*physical, cgroup_limit.value_or(*physical));
  }
};

// The serving process itself, in base units.
struct ProcessStats {
  std::optional<double> cpu_seconds;
  std::optional<double> resident_bytes;
  std::optional<double> virtual_bytes;
  std::optional<double> start_time;  // Seconds since the Unix epoch.
  std::optional<double> open_fds;
  std::optional<double> max_fds;
};

}  // namespace gputally
