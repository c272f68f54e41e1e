#include "record/job_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "record/table.h"

namespace gputally {
namespace {

constexpr size_t kNodesInCell = 3;

std::string JobCell(const Owner& owner) {
  if (!owner.slurm_job.empty())
    return TerminalText(owner.array_task.empty() ? owner.slurm_job : owner.array_task);
  if (!owner.pod.empty()) return TerminalText(owner.k8s_namespace + '/' + owner.pod, 128);
  const std::string& name = owner.container.empty() ? owner.unit : owner.container;
  return name.empty() ? "-" : TerminalText(name);
}

std::string NodesCell(const std::string& list) {
  const std::vector<std::string_view> nodes = Split(list, ",");
  return nodes.size() <= kNodesInCell ? list
                                      : fmt::format("{} +{}", nodes.front(), nodes.size() - 1);
}

void AddPart(JobSummary& whole, const JobSummary& part) {
  whole.node.append(",").append(part.node);
  whole.end_timestamp_seconds = std::max(whole.end_timestamp_seconds, part.end_timestamp_seconds);
  whole.running |= part.running;
  whole.gpus += part.gpus;
  whole.held_seconds += part.held_seconds;
  whole.busy_seconds += part.busy_seconds;
  whole.observed_seconds += part.observed_seconds;
  if (part.gravity > whole.gravity)
    std::tie(whole.finding, whole.gravity) = std::tie(part.finding, part.gravity);
}

}  // namespace

JobSummary SummaryOf(const Receipt& receipt) {
  const JobRecord& job = receipt.job;
  JobSummary summary{job.owner, "",          job.start,
                     job.end,   job.running, static_cast<int>(receipt.gpus.size())};
  for (const Receipt::Gpu& gpu : receipt.gpus) {
    summary.held_seconds += gpu.use.amounts.held;
    summary.busy_seconds += gpu.use.amounts.busy;
    summary.observed_seconds += gpu.use.observed;
  }
  Receipt faults{.job = job, .events = receipt.events, .ended_by = receipt.ended_by};
  std::erase_if(faults.events,
                [](const Event& event) { return event.kind != NameOf(EventKind::kFault); });
  const auto take = [&](int gravity, const std::vector<std::string>& findings) {
    if (summary.gravity > 0 || findings.empty()) return;
    summary.finding = findings.front();
    summary.gravity = gravity;
  };
  take(JobSummary::kFault, EventFindingsIn(faults));
  take(2, EventFindingsIn(receipt));
  take(1, FindingsIn(receipt));
  return summary;
}

std::vector<JobSummary> MergeJobs(const FromNodes<JobList>& parts) {
  std::vector<JobSummary> all;
  std::set<std::tuple<Owner, WallTime, WallTime>> seen;
  for (const auto& [node, list] : parts) {
    for (JobSummary job : list.jobs) {
      // A copy of a store has the same jobs, to the microsecond.
      if (!seen.emplace(job.owner, job.start_timestamp_seconds, job.end_timestamp_seconds).second)
        continue;
      job.node = node;
      job.gpus = std::clamp(job.gpus, 0, 4096);
      if (!job.finding.empty()) job.finding = fmt::format("{}: {}", node, job.finding);
      all.push_back(std::move(job));
    }
  }
  std::ranges::sort(all, {}, [](const JobSummary& job) {
    return std::tie(job.start_timestamp_seconds, job.node);
  });

  std::vector<JobSummary> jobs;
  std::map<std::string, size_t> latest_runs;  // By Slurm job.
  for (JobSummary& job : all) {
    const auto run = latest_runs.find(job.owner.slurm_job);
    if (run != latest_runs.end() &&
        job.start_timestamp_seconds <= jobs[run->second].end_timestamp_seconds) {
      AddPart(jobs[run->second], job);
      continue;
    }
    if (!job.owner.slurm_job.empty()) latest_runs[job.owner.slurm_job] = jobs.size();
    jobs.push_back(std::move(job));
  }
  for (JobSummary& job : jobs) {
    const std::vector<std::string_view> names = Split(job.node, ",");
    const std::set<std::string> sorted(names.begin(), names.end());
    job.node = Join({sorted.begin(), sorted.end()}, ",");
  }
  return jobs;
}

std::string JobTable(const std::vector<JobSummary>& jobs) {
  if (jobs.empty()) return "No jobs.\n";
  const bool has_nodes = !jobs.front().node.empty();
  std::vector<Row> rows = {
      TitleRow({"JOB", "USER", "START", "TIME", "NODES", "GPUS", "BUSY", "FINDING"})};
  for (const JobSummary& job : jobs) {
    const double observed = job.observed_seconds;
    rows.push_back(
        {{JobCell(job.owner)},
         {job.owner.user.empty() ? "-" : TerminalText(job.owner.user)},
         {FormatLocalTime(job.start_timestamp_seconds).substr(0, 16)},
         {FormatAge(Seconds(job.end_timestamp_seconds - job.start_timestamp_seconds)) +
          (job.running ? ", running" : "")},
         {NodesCell(job.node)},
         {std::to_string(job.gpus)},
         {PercentCell(observed > 0 ? std::optional(std::min(1.0, job.busy_seconds / observed))
                                   : std::nullopt)},
         {TerminalText(job.finding, 200), job.gravity > 1 ? Colour::kRed : Colour::kNone}});
  }
  constexpr ptrdiff_t kNodesColumn = 4;
  for (Row& row : rows) {
    if (!has_nodes) row.erase(row.begin() + kNodesColumn);
  }
  return Table(rows);
}

}  // namespace gputally
