#pragma once

#include <algorithm>
#include <string>

// How tests, the demo and the benchmarks spell what they give to gputally.
namespace gputally {

// "--path.pod-logs=VALUE" for the key "path.pod_logs".
inline std::string AsFlag(std::string key, const std::string& value) {
  std::ranges::replace(key, '_', '-');
  return "--" + key + "=" + value;
}

// The cgroup of a Slurm job's task, under cgroup v2.
inline std::string SlurmCgroup(int job) {
  return "/system.slice/slurmstepd.scope/job_" + std::to_string(job) + "/step_0/user/task_0";
}

// The same, as the line of /proc/PID/cgroup.
inline std::string InJob(int job) { return "0::" + SlurmCgroup(job); }

}  // namespace gputally
