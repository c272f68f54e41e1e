#include "sources/allocations/slurm_cgroups.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <stdexcept>
#include <vector>

#include "base/file.h"
#include "base/text.h"
#include "model/accounting/owner.h"

namespace gputally::slurm {
namespace {

// A folder that cannot be listed must not pass for an empty one: its jobs would seem to have ended.
std::vector<std::string> NamesIn(const std::string& directory) {
  if (auto names = ListDirectory(directory)) return std::move(*names);
  if (errno == ENOENT || errno == ENOTDIR) return {};
  const std::string cause = ErrorText(errno);
  throw std::runtime_error(fmt::format("cannot list {}: {}", Printable(directory), cause));
}

void AddJobs(const std::string& directory, JobCgroups& jobs) {
  for (const std::string& name : NamesIn(directory)) {
    const std::string path = fmt::format("{}/{}", directory, name);
    const bool numbered = name.starts_with("job_") && ParseNumber<uint32_t>(name.substr(4));
    struct stat status{};
    if ((numbered || IsSluid(name)) && stat(path.c_str(), &status) == 0) {
      jobs.emplace(numbered ? name.substr(4) : name, status.st_ino);
    } else if (name.starts_with("uid_")) {
      AddJobs(path, jobs);
    }
  }
}

}  // namespace

JobCgroups ListJobCgroups(const std::string& sysfs) {
  JobCgroups jobs;
  // Version 2, and the controllers of version 1 that Slurm may use.
  for (const std::string_view parent : {"system.slice", "freezer", "devices", "cpuset", "memory"}) {
    const std::string directory = fmt::format("{}/fs/cgroup/{}", sysfs, parent);
    bool in_use = false;
    for (const std::string& name : NamesIn(directory)) {
      if (name.ends_with("slurmstepd.scope") || name == "slurm" || name.starts_with("slurm_")) {
        in_use = true;
        AddJobs(fmt::format("{}/{}", directory, name), jobs);
      }
    }
    // The later controllers may have the leftovers of jobs that have ended.
    if (in_use) break;
  }
  return jobs;
}

}  // namespace gputally::slurm
