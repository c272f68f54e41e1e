#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstddef>

namespace gputally {

// What the clients of the control socket may hold at once. A connection takes up to two
// descriptors: its socket, and a ProcessHandle while its job waits. A lease takes one of those.
struct ControlLimits {
  size_t connections = 0;
  size_t connections_of_a_user = 0;
  size_t spare_connections = 0;  // On top of `connections`, for root and the daemon's own user.
  size_t leases = 0;
  size_t leases_of_a_user = 0;

  bool operator==(const ControlLimits&) const = default;
};

// With this many descriptors or more, no limit is lowered.
inline constexpr size_t kAmpleDescriptors = 6432;

// Shares out a process's descriptors, after setting aside those for HTTP, children and files.
constexpr ControlLimits ControlLimitsFor(size_t descriptors) {
  const size_t set_aside = std::min<size_t>(256, descriptors / 2);
  const size_t spare = std::min<size_t>(16, descriptors / 32);
  const size_t in_all = std::clamp<size_t>((descriptors - set_aside - 2 * spare) / 3, 2, 2048);
  const size_t of_a_user = std::min<size_t>(256, in_all / 2);
  return {in_all, of_a_user, spare, in_all, of_a_user};
}

// Reads RLIMIT_NOFILE each time, since prlimit can change it while the daemon runs.
inline ControlLimits CurrentControlLimits() {
  rlimit limit{};
  return ControlLimitsFor(getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : 1024);
}

}  // namespace gputally
