#include "store/receipt.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "store/schema.h"
#include "store/tables.h"
#include "store/usage_rows.h"

namespace gputally {
namespace {

using sqlite::Statement;

// Slurm gives a number out again, but not within this time of a requeued job's earlier run.
constexpr Duration kLongestRequeue = std::chrono::days(7);
// From the end of one of a pod's containers to the start of the next.
constexpr Duration kLongestHandOver = std::chrono::minutes(10);
// The Xid that kills a job can be dated a little after its last process was seen.
constexpr Duration kAftermath = std::chrono::seconds(2);
// A GPU that hangs is a fault only after its job was last seen, which then still counts as running.
constexpr Duration kLongestSilence = std::chrono::minutes(2);

// Newest first.
template <typename... Values>
std::vector<JobRecord> JobsWhere(sqlite::Connection& database, const std::string& condition,
                                 const Values&... values) {
  const std::string sql = "SELECT * FROM jobs WHERE " + condition + " ORDER BY id DESC LIMIT 1000";
  Statement rows = database.Prepare(sql.c_str());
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

bool IsEarlierPart(const JobRecord& job, const std::vector<JobRecord>& parts) {
  const Owner& latest = parts.front().owner;
  const Duration gap = parts.back().start - job.end;
  if (!latest.slurm_job.empty()) {
    return job.owner.slurm_job == latest.slurm_job && job.owner.user == latest.user &&
           gap < kLongestRequeue;
  }
  // The same container again is that of an earlier pod with the same name.
  return gap < kLongestHandOver &&
         std::ranges::none_of(
             parts,
             [&](const JobRecord& part) { return part.owner.container == job.owner.container; });
}

std::vector<JobRecord> PartsOf(sqlite::Connection& database, const ReceiptQuery& query) {
  std::string id = query.id;
  if (id.empty()) {
    const std::vector<JobRecord> own = JobsWhere(database, "user = ?", query.user);
    if (own.empty()) return {};
    const JobRecord& latest = *std::ranges::max_element(own, {}, &JobRecord::end);
    const Owner& owner = latest.owner;
    if (owner.slurm_job.empty() && owner.pod.empty()) return {latest};
    id = owner.slurm_job.empty() ? owner.k8s_namespace + '/' + owner.pod : owner.slurm_job;
  }
  std::vector<JobRecord> parts;
  for (JobRecord& job : JobsNamed(database, id)) {
    if (parts.empty() || IsEarlierPart(job, parts)) parts.push_back(std::move(job));
  }
  return parts;
}

void Merge(JobRecord& whole, const JobRecord& part) {
  whole.start = std::min(whole.start, part.start);
  whole.end = std::max(whole.end, part.end);
  whole.running |= part.running;
  if (part.id != whole.id) whole.stopped_seconds += part.stopped_seconds;
  for (const OwnerLabel& label : kOwnerLabels) {
    if (whole.owner.*label.part != part.owner.*label.part) (whole.owner.*label.part).clear();
  }
}

DeviceUse UseIn(const Statement& row) {
  return {AmountsIn(row, 2), row.Real(5),      row.Real(6),          row.Real(7),
          row.Real(8),       row.Real(9),      row.Real(10),         row.Real(11),
          row.Real(12),      row.Int(13) != 0, row.OptionalReal(14), row.OptionalReal(15)};
}

bool IsTrouble(const Event& event) {
  return event.kind == NameOf(EventKind::kXid) || event.kind == NameOf(EventKind::kSxid) ||
         event.kind == NameOf(EventKind::kFault);
}

void AddEvents(sqlite::Connection& database, const JobRecord& part, const std::string& uuid,
               std::vector<Event>& events) {
  const WallTime until = part.end + (part.running ? kLongestSilence : kAftermath);
  for (Event& event : SelectEvents(database, {.since = part.start, .gpu = uuid, .until = until})) {
    // Only the first of a kind, so that a flood of one Xid hides no other.
    const auto is_alike = [&](const Event& other) {
      return std::tie(other.uuid, other.kind, other.reason, other.code) ==
             std::tie(event.uuid, event.kind, event.reason, event.code);
    };
    if (IsTrouble(event) && std::ranges::none_of(events, is_alike))
      events.push_back(std::move(event));
  }
}

Receipt ReceiptFor(sqlite::Connection& database, const std::vector<JobRecord>& parts) {
  Receipt receipt{.job = parts.front()};
  std::map<int64_t, BilledDevice> devices = SelectDevices(database);
  Statement uses = database.Prepare("SELECT * FROM job_devices WHERE job_id = ?");
  for (const JobRecord& part : parts) {
    Merge(receipt.job, part);
    for (uses.With(part.id); uses.Step();) {
      const BilledDevice& device = devices[uses.Int64(1)];
      receipt.uses[device] += UseIn(uses);
      AddEvents(database, part, device.uuid, receipt.events);
    }
  }
  std::ranges::sort(receipt.events, {}, &Event::time);
  return receipt;
}

}  // namespace

std::optional<Receipt> SelectReceipt(sqlite::Connection& database, const ReceiptQuery& query) {
  if (!HasUsageTables(database)) return std::nullopt;
  const std::vector<JobRecord> parts = PartsOf(database, query);
  return parts.empty() ? std::nullopt : std::optional(ReceiptFor(database, parts));
}

std::vector<Receipt> SelectLatestReceipts(sqlite::Connection& database, int count) {
  std::vector<Receipt> receipts;
  if (!HasUsageTables(database)) return receipts;
  Statement rows = database.Prepare("SELECT * FROM jobs ORDER BY id DESC LIMIT ?");
  for (rows.With(count); rows.Step();) receipts.push_back(ReceiptFor(database, {JobIn(rows)}));
  return receipts;
}

}  // namespace gputally
