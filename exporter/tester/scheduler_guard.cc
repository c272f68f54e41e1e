#include "tester/scheduler_guard.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/file.h"
#include "base/text.h"
#include "sampler/owners/resolver.h"
#include "sources/host/host.h"
#include "sources/host/program.h"

namespace gputally {
namespace {

std::vector<std::string> NamesIn(const std::string& directory) {
  return ListDirectory(directory).value_or(std::vector<std::string>());
}

std::set<std::string> RunningPrograms(const std::string& procfs) {
  std::set<std::string> programs;
  for (const std::string& pid : NamesIn(procfs)) {
    if (!ParseNumber<int>(pid)) continue;
    const std::string stat = ReadFile(fmt::format("{}/{}/stat", procfs, pid)).value_or("");
    const size_t start = stat.find('(') + 1;
    programs.insert(stat.substr(start, stat.rfind(')') - start));
  }
  return programs;
}

bool IsInSlurmJob(const Settings::Path& path) {
  const int pid = getpid();
  OwnerResolver resolver({path.procfs, path.pod_logs, path.container_logs});
  return std::getenv("SLURM_JOB_ID") != nullptr ||
         !resolver.Resolve({&pid, 1}).front().owner.slurm_job.empty();
}

std::string WhySlurmMayStartAJob(const Settings& settings) {
  if (IsInSlurmJob(settings.path)) {
    return std::getenv("CUDA_VISIBLE_DEVICES") != nullptr
               ? ""
               : "this Slurm job has no GPU in CUDA_VISIBLE_DEVICES; run the test with srun";
  }
  const std::string host = HostName();
  const std::string& named = settings.owners.slurm_node;
  const std::string node = named.empty() ? host.substr(0, host.find('.')) : named;
  const std::string& folder = settings.path.slurm;
  std::string record;
  try {
    record = RunProgram({folder.empty() ? "scontrol" : folder + "/scontrol", "show", "node", node},
                        {}, settings.collect.timeout);
  } catch (const std::runtime_error& error) {
    return fmt::format("Slurm does not tell whether this node is drained ({})",
                       Printable(error.what()));
  }
  const std::vector<std::string_view> fields = Split(record, " \n");
  const auto state = std::ranges::find_if(
      fields, [](std::string_view each) { return each.starts_with("State="); });
  if (state != fields.end()) {
    const std::vector<std::string_view> flags = Split(*state, "=+*");
    if (std::ranges::count(flags, "DRAIN") + std::ranges::count(flags, "DOWN") > 0) return "";
  }
  return "Slurm may start a job here meanwhile; drain the node, or run the test inside a job";
}

}  // namespace

std::string WhyAJobMayCome(const Settings& settings) {
  const Settings::Path& path = settings.path;
  const std::set<std::string> programs = RunningPrograms(path.procfs);
  // /proc may hide other users' processes.
  const std::string slurmd_unit = path.sysfs + "/fs/cgroup/system.slice/slurmd.service";
  if (programs.contains("slurmd") || access(slurmd_unit.c_str(), F_OK) == 0)
    return WhySlurmMayStartAJob(settings);
  // Some distributions build the kubelet into a program of their own.
  if (programs.contains("kubelet") || !NamesIn(path.pod_logs).empty())
    return "the kubelet may start a pod here meanwhile, unless you have cordoned the node";
  return "";
}

}  // namespace gputally
