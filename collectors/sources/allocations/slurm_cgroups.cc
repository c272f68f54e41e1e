#include "sources/allocations/slurm_cgroups.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <vector>

#include "base/file.h"
#include "base/proc_stat.h"
#include "base/text.h"
#include "base/uptime.h"
#include "model/accounting/owner.h"
#include "sources/host/host.h"

namespace gputally::slurm {
namespace {

// Enough for a slurmd in a pod of a cluster that itself runs in containers.
constexpr int kMaxCgroupDepth = 12;

// A folder that cannot be listed must not pass for an empty one: its jobs would seem to have ended.
std::vector<std::string> NamesIn(const std::string& directory) {
  if (auto names = ListDirectory(directory)) return std::move(*names);
  if (errno == ENOENT || errno == ENOTDIR) return {};
  throw CannotAccess("list", directory);
}

// Without those that cannot be listed, and without links.
std::vector<std::filesystem::path> ChildCgroups(const std::filesystem::path& cgroup) {
  std::vector<std::filesystem::path> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(cgroup, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code gone;
    if (!entry->is_symlink(gone) && entry->is_directory(gone)) children.push_back(entry->path());
  }
  return children;
}

bool IsSlurmsRoot(std::string_view name, bool version1) {
  return version1 ? name == "slurm" || name.starts_with("slurm_")
                  : name.ends_with("slurmstepd.scope");
}

void SearchForRoots(const std::filesystem::path& cgroup, bool version1, int depth,
                    std::set<std::string>& roots) {
  for (const std::filesystem::path& child : ChildCgroups(cgroup)) {
    const std::string name = child.filename();
    if (IsSlurmsRoot(name, version1)) {
      roots.insert(child);
    } else if (depth > 1 && !name.starts_with("user@")) {
      SearchForRoots(child, version1, depth - 1, roots);
    }
  }
}

void AddRootsIn(const std::string& directory, bool version1, std::set<std::string>& roots) {
  for (const std::string& name : NamesIn(directory)) {
    if (IsSlurmsRoot(name, version1)) roots.insert(fmt::format("{}/{}", directory, name));
  }
}

// Version 2 only. Nothing if the cgroup does not tell.
std::optional<bool> IsPopulated(const std::string& cgroup) {
  const std::string events = ReadFile(cgroup + "/cgroup.events").value_or("");
  const std::string_view value = ProcField(events, "populated");
  return value.empty() ? std::nullopt : std::optional(value != "0");
}

// Version 1. Whether it or a cgroup below it lists a process.
bool HasProcesses(const std::filesystem::path& cgroup, int depth) {
  if (!ReadFile(cgroup / "cgroup.procs").value_or("").empty()) return true;
  return depth > 0 && std::ranges::any_of(ChildCgroups(cgroup), [&](const auto& child) {
           return HasProcesses(child, depth - 1);
         });
}

// Version 1 has the slurmstepds in the job's own cgroup, and version 2 has each in STEP/slurm.
std::vector<std::filesystem::path> CgroupsOfStepDaemons(const std::string& job, bool version1) {
  if (version1) return {job};
  std::vector<std::filesystem::path> cgroups = ChildCgroups(job);
  for (std::filesystem::path& step : cgroups) step /= "slurm";
  return cgroups;
}

Content ContentOf(const std::string& job, bool version1) {
  if (version1) {
    const std::optional<std::string> own = ReadFile(job + "/cgroup.procs");
    if (!own || !own->empty()) return Content::kStep;
    return HasProcesses(job, kMaxCgroupDepth) ? Content::kProcesses : Content::kNothing;
  }
  const auto has_daemon = [](const std::string& cgroup) { return IsPopulated(cgroup) == true; };
  if (has_daemon(job + "/step_extern/slurm") || has_daemon(job + "/step_batch/slurm")) {
    return Content::kStep;
  }
  const std::optional<bool> populated = IsPopulated(job);
  if (!populated) return Content::kStep;
  if (!*populated) return Content::kNothing;
  return std::ranges::any_of(CgroupsOfStepDaemons(job, version1), has_daemon) ? Content::kStep
                                                                              : Content::kProcesses;
}

// A process's start is counted from the boot, so a wrong wall clock does not change it.
std::optional<Time> StartOfOldestStep(const std::string& job, bool version1,
                                      const std::string& procfs) {
  std::optional<uint64_t> ticks;
  for (const std::filesystem::path& cgroup : CgroupsOfStepDaemons(job, version1)) {
    const std::string pids = ReadFile(cgroup / "cgroup.procs").value_or("");
    for (const std::string_view pid : Split(pids, "\n")) {
      const auto stat =
          ParseProcStat(ReadFile(fmt::format("{}/{}/stat", procfs, pid)).value_or(""));
      if (stat) ticks = std::min(ticks.value_or(stat->start_time), stat->start_time);
    }
  }
  if (!ticks) return std::nullopt;
  const Duration since_boot =
      Duration(std::chrono::seconds(1)) * static_cast<int64_t>(*ticks) / sysconf(_SC_CLK_TCK);
  const Duration age = Uptime() - since_boot;
  return age < Duration(0) ? std::nullopt : std::optional(Clock::now() - age);
}

}  // namespace

void JobCgroupFinder::FindRoots(bool everywhere) {
  std::erase_if(roots_, [](const std::string& root) {
    return access(root.c_str(), F_OK) != 0 && errno == ENOENT;
  });
  const std::vector<std::string> top = NamesIn(tree_);
  version1_ = false;
  // The controllers that Slurm may use. The later ones may have leftovers of jobs that have ended.
  for (const std::string_view controller : {"freezer", "devices", "cpuset", "memory"}) {
    if (std::ranges::count(top, controller) == 0) continue;
    version1_ = true;
    const std::string directory = fmt::format("{}/{}/", tree_, controller);
    std::set<std::string> found;
    for (const std::string& root : roots_) {
      if (root.starts_with(directory)) found.insert(root);
    }
    AddRootsIn(directory.substr(0, directory.size() - 1), true, found);
    if (everywhere) SearchForRoots(directory, true, kMaxCgroupDepth, found);
    if (found.empty()) continue;
    roots_ = std::move(found);
    return;
  }
  if (version1_) return;
  for (const std::string& name : top) {
    if (name.ends_with(".slice")) AddRootsIn(fmt::format("{}/{}", tree_, name), false, roots_);
  }
  if (everywhere) SearchForRoots(tree_, false, kMaxCgroupDepth, roots_);
}

void JobCgroupFinder::AddJobs(const std::string& directory, JobCgroups& jobs) const {
  for (const std::string& name : NamesIn(directory)) {
    const std::string path = fmt::format("{}/{}", directory, name);
    if (name.starts_with("uid_")) AddJobs(path, jobs);
    const bool numbered = name.starts_with("job_") && ParseNumber<uint32_t>(name.substr(4));
    struct stat status{};
    if ((!numbered && !IsSluid(name)) || stat(path.c_str(), &status) != 0) continue;

    const std::string id = numbered ? name.substr(4) : name;
    JobCgroup cgroup{.inode = status.st_ino, .lasts = false};
    const auto before = previous_.find(id);
    if (before != previous_.end() && before->second.inode == cgroup.inode) cgroup = before->second;
    const Content earlier = cgroup.content;
    cgroup.content = ContentOf(path, version1_);
    cgroup.lasts = cgroup.lasts || access((path + "/step_extern").c_str(), F_OK) == 0 ||
                   access((path + "/step_batch").c_str(), F_OK) == 0;
    if (cgroup.content == Content::kStep && (!cgroup.began || earlier != Content::kStep)) {
      cgroup.began = StartOfOldestStep(path, version1_, procfs_);
    }
    // A job's leftover may lie under another root, as after a change of CgroupSlice.
    const auto [known, is_new] = jobs.emplace(id, cgroup);
    if (!is_new && known->second.content < cgroup.content) known->second = cgroup;
  }
}

JobCgroups JobCgroupFinder::List() {
  FindRoots(calls_ == 0);
  calls_ = (calls_ + 1) % kCallsPerSearch;
  JobCgroups jobs;
  for (const std::string& root : roots_) AddJobs(root, jobs);
  previous_ = jobs;
  return jobs;
}

}  // namespace gputally::slurm
