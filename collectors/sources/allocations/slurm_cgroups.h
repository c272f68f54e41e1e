#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace gputally::slurm {

// Each job's id, and the inode of its cgroup. A requeued job keeps the first and not the second.
using JobCgroups = std::map<std::string, uint64_t>;

// Looks only where none but root can make a cgroup. May block. Throws std::runtime_error if a
// folder is there but cannot be listed.
JobCgroups ListJobCgroups(const std::string& sysfs);

}  // namespace gputally::slurm
