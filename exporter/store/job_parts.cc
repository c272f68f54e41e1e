#include "store/job_parts.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <string>
#include <utility>

#include "store/usage_rows.h"

namespace gputally {
namespace {

// Slurm gives a number out again, but not within this time of a requeued job's earlier run.
constexpr Duration kLongestRequeue = std::chrono::days(7);
// From the end of one of a pod's containers to the start of the next.
constexpr Duration kLongestHandOver = std::chrono::minutes(10);

// Newest first.
template <typename... Values>
std::vector<JobRecord> JobsWhere(sqlite::Connection& database, const std::string& condition,
                                 const Values&... values) {
  const std::string sql = "SELECT * FROM jobs WHERE " + condition + " ORDER BY id DESC LIMIT 1000";
  sqlite::Statement rows = database.Prepare(sql.c_str());
  std::vector<JobRecord> jobs;
  for (rows.With(values...); rows.Step();) jobs.push_back(JobIn(rows));
  return jobs;
}

// The conditions repeat those of the partial indexes, or SQLite would not use them.
std::vector<JobRecord> JobsNamed(sqlite::Connection& database, const std::string& id) {
  if (const size_t slash = id.find('/'); slash != std::string::npos) {
    return JobsWhere(database, "pod != '' AND namespace = ? AND pod = ?", id.substr(0, slash),
                     id.substr(slash + 1));
  }
  return JobsWhere(database,
                   id.find('_') == std::string::npos ? "slurm_job != '' AND slurm_job = ?"
                                                     : "array_task != '' AND array_task = ?",
                   id);
}

// Splits the rows into runs, each of rows that overlap in time. Both keep the rows' order.
std::vector<std::vector<JobRecord>> RunsIn(std::vector<JobRecord> rows) {
  std::vector<std::vector<JobRecord>> runs;
  while (!rows.empty()) {
    std::vector<JobRecord>& run = runs.emplace_back(1, rows.front());
    rows.erase(rows.begin());
    for (size_t i = 0; i < run.size(); ++i) {
      const JobRecord known = run[i];
      const auto is_same = [&](const JobRecord& row) { return AreOneJob(row, known); };
      std::ranges::copy_if(rows, std::back_inserter(run), is_same);
      std::erase_if(rows, is_same);
    }
  }
  return runs;
}

bool IsEarlierPart(const std::vector<JobRecord>& run, const std::vector<JobRecord>& parts) {
  const Owner& owner = run.front().owner;
  const Owner& latest = parts.front().owner;
  const Duration gap = std::ranges::min_element(parts, {}, &JobRecord::start)->start -
                       std::ranges::max_element(run, {}, &JobRecord::end)->end;
  if (!latest.slurm_job.empty()) {
    return owner.slurm_job == latest.slurm_job && gap < kLongestRequeue &&
           (owner.user == latest.user || !owner.has_user() || !latest.has_user());
  }
  // The same container again is that of an earlier pod with the same name.
  return gap < kLongestHandOver &&
         std::ranges::none_of(
             parts, [&](const JobRecord& part) { return part.owner.container == owner.container; });
}

}  // namespace

bool AreOneJob(const JobRecord& a, const JobRecord& b) {
  return a.start < b.end && b.start < a.end && a.owner.slurm_job == b.owner.slurm_job &&
         !a.owner.JobName().empty() && a.owner.JobKey() == b.owner.JobKey();
}

std::vector<JobRecord> SelectJobParts(sqlite::Connection& database, const ReceiptQuery& query) {
  std::string id = query.id;
  if (id.empty()) {
    const std::vector<JobRecord> own = JobsWhere(database, "user = ?", query.user);
    if (own.empty()) return {};
    const JobRecord& latest = *std::ranges::max_element(own, {}, &JobRecord::end);
    id = latest.owner.JobName();
    if (id.empty()) {
      std::vector<JobRecord> parts = own;
      std::erase_if(parts, [&](const JobRecord& job) {
        return job.id != latest.id && (job.owner != latest.owner || job.end <= latest.start);
      });
      return parts;
    }
  }
  std::vector<JobRecord> parts;
  for (const std::vector<JobRecord>& run : RunsIn(JobsNamed(database, id))) {
    if (parts.empty() || IsEarlierPart(run, parts))
      parts.insert(parts.end(), run.begin(), run.end());
  }
  return parts;
}

std::string Owner::* LabelAskedBy(const ReceiptQuery& query) {
  if (query.id.empty()) return &Owner::user;
  if (query.id.find('/') != std::string::npos) return &Owner::pod;
  return query.id.find('_') == std::string::npos ? &Owner::slurm_job : &Owner::array_task;
}

std::vector<JobRecord> SelectRunOf(sqlite::Connection& database, const JobRecord& job) {
  std::vector<JobRecord> rows = {job};
  if (job.owner.JobName().empty()) return rows;
  for (JobRecord& row : JobsNamed(database, job.owner.JobName())) {
    if (row.id != job.id) rows.push_back(std::move(row));
  }
  return RunsIn(std::move(rows)).front();
}

}  // namespace gputally
