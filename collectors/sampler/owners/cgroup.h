#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

namespace gputally {

inline constexpr size_t kShortIdDigits = 12;

// What a process's cgroups say about it. A part that does not apply is empty.
struct CgroupPlace {
  std::string slurm_job;
  std::string pod_uid;       // Spelt as Kubernetes does, with dashes.
  std::string container_id;  // The first kShortIdDigits.
  std::string unit;          // Escaped, as systemctl lists it. Only if there is none of the above.
  // The name of an LXC or systemd-nspawn container or the like, which has units of its own;
  // "outer/inner" if they are nested. Only if there is no pod and no container id.
  std::string system_container;

  bool operator==(const CgroupPlace&) const = default;
};

// Reads the text of /proc/PID/cgroup. Of nested groups, the innermost container counts, but the
// outermost job, pod and unit: those are the ones that this node handed out. A job inside a pod
// has both; a pod inside a job has no job. In a system container, the unit is the outermost one
// inside it.
CgroupPlace ParseCgroups(std::string_view text);

// From the same text, the user in whose slice of this node the process runs: 4001 for
// user.slice/user-4001.slice, and for all below it.
std::optional<uid_t> SessionUser(std::string_view text);

// Whether the text is lower-case hexadecimal digits, and not empty.
bool IsHex(std::string_view text);

}  // namespace gputally
