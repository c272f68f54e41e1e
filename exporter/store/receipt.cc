#include "store/receipt.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "store/gap_table.h"
#include "store/job_events.h"
#include "store/job_parts.h"
#include "store/schema.h"
#include "store/usage_rows.h"

namespace gputally {
namespace {

// By so much may the last bills of two GPUs differ when gputally stops.
constexpr Duration kLastBillSpread = std::chrono::seconds(2);

// What several rows of one job did on one device.
struct DeviceSum {
  DeviceUse use;
  std::vector<Interval> lives;  // Of the rows.
};

// The time that at least one of them covers.
double SecondsCovered(std::vector<Interval> intervals) {
  std::ranges::sort(intervals, {}, &Interval::from);
  double seconds = 0;
  WallTime reached = WallTime::min();
  for (const auto& [from, to] : intervals) {
    if (to > reached) seconds += Seconds(to - std::max(from, reached));
    reached = std::max(reached, to);
  }
  return seconds;
}

// Rows that overlap have each counted the time in which both were on the device.
DeviceUse WithoutOverlap(DeviceSum sum) {
  DeviceUse& use = sum.use;
  const double covered = SecondsCovered(sum.lives);
  if (sum.lives.size() < 2 || use.present <= covered) return use;
  const double share = covered / use.present;
  for (double* seconds : {&use.present, &use.observed, &use.throttled, &use.gpu_busy,
                          &use.power_capped, &use.overheated, &use.power_braked}) {
    *seconds *= share;
  }
  return use;
}

// With the labels that they share. One that a row lacks, since it came late, is taken from another.
JobRecord WholeOf(const std::vector<JobRecord>& parts) {
  JobRecord whole = parts.front();
  for (const JobRecord& part : parts) {
    whole.start = std::min(whole.start, part.start);
    whole.end = std::max(whole.end, part.end);
    whole.running |= part.running;
  }
  for (const OwnerLabel& label : kOwnerLabels) {
    std::set<std::string> values;
    for (const JobRecord& part : parts) values.insert(part.owner.*label.part);
    if (values.size() > 1) values.erase(label.part == &Owner::user ? Owner::Unknown().user : "");
    whole.owner.*label.part = values.size() == 1 ? *values.begin() : "";
  }
  // A Slurm job has one user, even if a process of root in it was seen before Slurm answered.
  if (whole.owner.user.empty() && !whole.owner.slurm_job.empty())
    whole.owner.user = std::ranges::max_element(parts, {}, &JobRecord::end)->owner.user;
  return whole;
}

// Of "SELECT * FROM job_devices".
DeviceUse UseIn(const sqlite::Statement& row, bool is_schema_two) {
  DeviceUse use{AmountsIn(row, 2), row.Real(5),      row.Real(6),          row.Real(7),
                row.Real(8),       row.Real(9),      row.Real(10),         row.Real(11),
                row.Real(12),      row.Int(13) != 0, row.OptionalReal(14), row.OptionalReal(15)};
  if (is_schema_two) return use;
  use.gpu_busy = row.Real(16);
  use.power_capped = row.Real(17);
  use.overheated = row.Real(18);
  use.power_braked = row.Real(19);
  return use;
}

// See Receipt::unseen_seconds.
double UnseenSecondsOf(sqlite::Connection& database, const JobRecord& job) {
  if (job.running) return 0;
  for (const Gap& gap : SelectGaps(database, {job.end, job.end + kLastBillSpread})) {
    if (gap.kind == Gap::Kind::kEndedUnseen && job.end - gap.from < kLastBillSpread)
      return Seconds(gap.to - job.end);
  }
  return 0;
}

Receipt ReceiptFor(sqlite::Connection& database, const std::vector<JobRecord>& parts) {
  Receipt receipt{.job = WholeOf(parts)};
  receipt.job.stopped_seconds = 0;
  const bool is_schema_two = SchemaVersion(database) < 3;
  std::map<int64_t, BilledDevice> devices = SelectDevices(database);
  std::map<BilledDevice, DeviceSum> sums;
  sqlite::Statement uses = database.Prepare("SELECT * FROM job_devices WHERE job_id = ?");
  for (const JobRecord& part : parts) {
    const double unseen = is_schema_two ? 0 : UnseenSecondsOf(database, part);
    double present = 0;
    for (uses.With(part.id); uses.Step();) {
      const BilledDevice& device = devices[uses.Int64(1)];
      const DeviceUse use = UseIn(uses, is_schema_two);
      sums[device].use += use;
      sums[device].lives.push_back({part.start, part.end});
      present = std::max(present, use.present);
      AddJobEvents(database, {part, device.uuid, use.present, unseen, !is_schema_two}, receipt);
    }
    // Rows that overlap went through the same stops, so only the longest counts its own.
    const auto length = [](const JobRecord& job) { return std::pair(job.end - job.start, job.id); };
    if (std::ranges::any_of(parts, [&](const JobRecord& other) {
          return other.start < part.end && part.start < other.end && length(other) > length(part);
        })) {
      continue;
    }
    receipt.unseen_seconds += unseen;
    receipt.job.stopped_seconds += part.stopped_seconds;
    // An allocation is present through a stop. A process is not.
    receipt.unbilled_seconds +=
        std::min(std::max(0.0, Seconds(part.end - part.start) - present), part.stopped_seconds);
  }
  for (const auto& [device, sum] : sums)
    receipt.gpus.push_back(ReceiptGpu(device, WithoutOverlap(sum)));
  std::ranges::sort(receipt.events, {}, &Event::time);
  return receipt;
}

}  // namespace

std::optional<Receipt> SelectReceipt(sqlite::Connection& database, const ReceiptQuery& query) {
  const std::vector<JobRecord> parts = SelectJobParts(database, query);
  if (parts.empty()) return std::nullopt;
  Receipt receipt = ReceiptFor(database, parts);
  const Audience& audience = query.audience;
  // To be found by a label that is not published would give that label away.
  if (!audience.Sees(receipt.job.owner) || !audience.labels().Has(LabelAskedBy(query)))
    return std::nullopt;
  if (query.id.find('/') != std::string::npos && !query.id.starts_with('/') &&
      !audience.labels().Has(&Owner::k8s_namespace))
    return std::nullopt;
  receipt.job.owner = audience.Shown(receipt.job.owner);
  for (Event& event : std::exchange(receipt.events, {})) {
    if (auto shown = audience.Shown(std::move(event))) receipt.events.push_back(std::move(*shown));
  }
  if (receipt.ended_by) receipt.ended_by = audience.Shown(*receipt.ended_by);
  return receipt;
}

std::vector<Receipt> SelectLatestReceipts(sqlite::Connection& database, int count) {
  std::vector<Receipt> receipts;
  std::set<int64_t> taken;
  sqlite::Statement rows = database.Prepare("SELECT * FROM jobs ORDER BY id DESC");
  while (std::ssize(receipts) < count && rows.Step()) {
    if (taken.contains(rows.Int64(0))) continue;
    const std::vector<JobRecord> parts = SelectRunOf(database, JobIn(rows));
    for (const JobRecord& part : parts) taken.insert(part.id);
    receipts.push_back(ReceiptFor(database, parts));
  }
  return receipts;
}

JobList SelectJobList(sqlite::Connection& database, const JobListQuery& query) {
  const Audience& audience = query.audience;
  JobList list{.only_own = !audience.sees_all()};
  if (!query.user.empty() && !audience.labels().Has(&Owner::user)) return list;
  std::set<int64_t> taken;
  if (!query.array.empty() && !audience.labels().Has(&Owner::array_task)) return list;
  std::string sql = "SELECT * FROM jobs WHERE end_unix_us >= ?1 AND start_unix_us < ?2 AND ";
  // '`' follows '_'. The first condition is that of the partial index.
  sql += !query.array.empty()
             ? "array_task != '' AND array_task > ?3 || '_' AND array_task < ?3 || '`'"
         : query.user.empty() ? "?3 = ''"
                              : "user = ?3";
  sqlite::Statement rows = database.Prepare((sql + " ORDER BY id DESC").c_str());
  for (rows.With(query.since, query.until, query.array.empty() ? query.user : query.array);
       rows.Step();) {
    const JobRecord job = JobIn(rows);
    if (taken.contains(job.id) || !audience.Sees(job.owner)) continue;
    list.has_more = std::ssize(list.jobs) >= query.limit;
    if (list.has_more) break;
    const std::vector<JobRecord> parts = SelectRunOf(database, job);
    for (const JobRecord& part : parts) taken.insert(part.id);
    JobSummary summary = SummaryOf(ReceiptFor(database, parts));
    if (!audience.Sees(summary.owner)) continue;
    summary.owner = audience.Shown(summary.owner);
    list.jobs.push_back(std::move(summary));
  }
  std::ranges::sort(list.jobs, {}, &JobSummary::start_timestamp_seconds);
  return list;
}

}  // namespace gputally
