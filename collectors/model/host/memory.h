#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

namespace gputally {

// In bytes.
struct HostMemory {
  std::optional<double> physical;
  std::optional<double> available;
  std::optional<double> cgroup_limit;
  bool limit_unknown = false;         // A cgroup is named, and has not been read.
  std::optional<double> cgroup_used;  // Without the file cache that it can drop.
  bool has_cgroup = false;

  // That fraction of what the machine and the cgroup allow, rounded down to whole bytes.
  std::optional<double> Usable(double fraction) const {
    if (!physical || limit_unknown) return std::nullopt;
    const double allowed = std::min(*physical, cgroup_limit.value_or(*physical));
    // Not floor(): 0.29 * 100 is 28.999999999999996. A fraction that was written as a percentage
    // may also be one step below the nearest double.
    const double nearest = std::round(fraction * allowed);
    return nearest / allowed > std::nextafter(fraction, 2.0) ? nearest - 1 : nearest;
  }
};

}  // namespace gputally
