#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "model/time.h"

namespace gputally::slurm {

// What is in a job's cgroup, from least to most.
enum class Content {
  kNothing,
  kProcesses,  // But no slurmstepd is seen, as when one is stuck after the job's end.
  kStep,       // A slurmstepd. Also if the cgroup does not tell.
};

struct JobCgroup {
  uint64_t inode = 0;  // A requeued job keeps its id, but gets a new cgroup.
  Content content = Content::kStep;
  // It has a batch or an extern step, which last as long as the job. Without those, it comes and
  // goes with each step.
  bool lasts = true;
  std::optional<Time> began;  // When its oldest slurmstepd started.
};

// By the id in the cgroup's name: a number or a SLUID.
using JobCgroups = std::map<std::string, JobCgroup>;

// Finds the cgroups of Slurm's jobs, in version 1 or 2, in any slice, container or pod. It never
// looks where users name their own cgroups. Not thread-safe.
class JobCgroupFinder {
 public:
  // The whole tree is searched at the first call, and again after this many. The others look in the
  // top slices, and where Slurm was found before.
  static constexpr int kCallsPerSearch = 12;

  JobCgroupFinder(const std::string& sysfs, std::string procfs)
      : tree_(sysfs + "/fs/cgroup"), procfs_(std::move(procfs)) {}

  // May block. Throws std::runtime_error if a folder that may have jobs cannot be listed.
  JobCgroups List();

  // Whether that has found a folder in which Slurm makes its jobs' cgroups.
  bool has_found_slurm() const { return !roots_.empty(); }

 private:
  void FindRoots(bool everywhere);
  void AddJobs(const std::string& directory, JobCgroups& jobs) const;

  std::string tree_;
  std::string procfs_;
  std::set<std::string> roots_;  // The folders in which Slurm makes its jobs' cgroups.
  bool version1_ = false;
  int calls_ = 0;
  JobCgroups previous_;
};

}  // namespace gputally::slurm
