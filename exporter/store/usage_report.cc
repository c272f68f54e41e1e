#include "store/usage_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/dates.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "store/gap_table.h"
#include "store/job_parts.h"
#include "store/record_table.h"
#include "store/schema.h"
#include "store/usage_rows.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

using sqlite::Statement;

// "2026-12-25 14:00", of a quarter that has been moved to local time.
std::string HourOf(Quarter local) {
  const auto day = std::chrono::floor<std::chrono::days>(local);
  const std::chrono::year_month_day date(day);
  return fmt::format("{:04}-{:02}-{:02} {:02}:00", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()},
                     std::chrono::floor<std::chrono::hours>(local - day).count());
}

constexpr char kJobKey[] = "job";

// The keys that are not an owner's labels.
struct PlaceKey {
  std::string_view name;
  std::string (*value)(const BilledDevice&, Quarter local);
};

constexpr PlaceKey kPlaceKeys[] = {
    {"gpu", [](const BilledDevice& device, Quarter) { return std::to_string(device.number); }},
    {"uuid", [](const BilledDevice& device, Quarter) { return device.uuid; }},
    {"model", [](const BilledDevice& device, Quarter) { return device.name; }},
    {kMigProfileKey, [](const BilledDevice& device, Quarter) { return device.mig_profile; }},
    {"hour", [](const BilledDevice&, Quarter local) { return HourOf(local); }},
    {"day", [](const BilledDevice&, Quarter local) { return HourOf(local).substr(0, 10); }},
    {"month", [](const BilledDevice&, Quarter local) { return HourOf(local).substr(0, 7); }},
};

const OwnerLabel* LabelNamed(std::string_view name) {
  const auto* label = std::ranges::find(kOwnerLabels, name, &OwnerLabel::name);
  return label == std::end(kOwnerLabels) ? nullptr : label;
}

// Sums the rows of usage into those of a report.
class Summer {
 public:
  // Leaves out what came before a record that began at `from`.
  Summer(sqlite::Connection& database, const ReportQuery& query, WallTime from)
      : database_(database),
        query_(query),
        from_(from),
        keys_(query.keys),
        devices_(SelectDevices(database)),
        job_row_(database.Prepare("SELECT * FROM jobs WHERE id = ?")) {
    if (std::ranges::count(keys_, kMigProfileKey) == 0) keys_.emplace_back(kMigProfileKey);
  }

  void AddUsage() {
    Statement rows = InPeriod("SELECT * FROM usage WHERE quarter >= ? AND quarter < ? ORDER BY 1");
    std::optional<Quarter> current;
    while (rows.Step()) {
      const Quarter quarter = QuarterIn(rows, 0);
      if (std::exchange(current, quarter) != quarter) {
        std::erase_if(jobs_, [&](const auto& entry) { return entry.second.record.end < quarter; });
      }
      const int64_t id = rows.Int64(1);
      JobSums& job = JobWith(id);
      if (!job.shown || (quarter < from_ && job.record.end < from_)) continue;
      Report::Row& row = RowFor(*job.shown, rows.Int64(2), quarter);
      row.amounts += AmountsIn(rows, 3);
      if (id == kNoJob || !job.counted_in->insert(&row).second) continue;
      ++row.jobs;
      const std::string& slurm_job = job.shown->slurm_job;
      if (query_.for_merging && !slurm_job.empty()) row.slurm_jobs.push_back(slurm_job);
    }
  }

  // Returns the seconds that were watched.
  double AddGpuTime(WallTime now) {
    Owner idle;
    const auto first = std::ranges::find_if(keys_, LabelNamed);
    if (first != keys_.end()) idle.*LabelNamed(*first)->part = kIdleOwner;
    Statement rows = InPeriod("SELECT * FROM gpu_time WHERE quarter >= ? AND quarter < ?");
    while (rows.Step()) {
      if (rows.Real(3) > 0 && query_.audience.sees_all() && QuarterIn(rows, 0) >= from_)
        RowFor(idle, rows.Int64(1), QuarterIn(rows, 0)).amounts.joules += rows.Real(3);
    }

    // A GPU that was renumbered or renamed has several devices.
    Statement means = InPeriod(
        "SELECT quarter, total(watched_seconds) / count(DISTINCT uuid) FROM gpu_time "
        "JOIN devices ON id = device_id WHERE quarter >= ? AND quarter < ? GROUP BY quarter");
    double watched = 0;
    while (means.Step()) {
      // After the clock was set back, a quarter holds more than its length.
      const double length = Seconds(std::min<Duration>(now - QuarterIn(means, 0), Quarters(1)));
      watched += std::min(means.Real(1), std::max(0.0, length));
    }
    return watched;
  }

  Report Finish() && {
    const bool is_whole =
        keys_.size() > query_.keys.size() &&
        std::ranges::all_of(rows_, [](const auto& entry) { return entry.first.back().empty(); });
    Report report{.keys = is_whole ? query_.keys : keys_};
    report.rows.reserve(rows_.size());
    while (!rows_.empty()) {
      auto entry = rows_.extract(rows_.begin());
      entry.mapped().values = std::move(entry.key());
      std::vector<std::string>& ids = entry.mapped().slurm_jobs;
      std::ranges::sort(ids);
      ids.erase(std::ranges::unique(ids).begin(), ids.end());
      entry.mapped().values.resize(report.keys.size());
      report.rows.push_back(std::move(entry.mapped()));
    }
    return report;
  }

 private:
  struct JobSums {
    JobRecord record;
    std::optional<Owner> shown;  // Nothing if the audience does not see it.
    // Shared by the records of one job.
    std::shared_ptr<std::set<const Report::Row*>> counted_in;
  };

  Statement InPeriod(const char* sql) {
    Statement statement = database_.Prepare(sql);
    statement.With(NumberOf(std::max(query_.since, std::chrono::floor<Quarters>(from_))),
                   NumberOf(query_.until));
    return statement;
  }

  JobSums& JobWith(int64_t id) {
    const auto [entry, is_new] = jobs_.try_emplace(id);
    JobSums& job = entry->second;
    if (!is_new) return job;
    job.record = job_row_.With(id).Step() ? JobIn(job_row_) : JobRecord{.owner = Owner::Unknown()};
    if (query_.audience.Sees(job.record.owner)) job.shown = query_.audience.Shown(job.record.owner);
    const auto same = std::ranges::find_if(jobs_, [&](const auto& other) {
      return other.first != id && AreOneJob(job.record, other.second.record);
    });
    job.counted_in = same == jobs_.end() ? std::make_shared<std::set<const Report::Row*>>()
                                         : same->second.counted_in;
    return job;
  }

  Quarter LocalOf(Quarter quarter) const {
    const auto next = query_.offsets.upper_bound(quarter);
    const Quarters offset = next == query_.offsets.begin() ? Quarters(0) : std::prev(next)->second;
    return quarter + offset;
  }

  Report::Row& RowFor(const Owner& owner, int64_t device_id, Quarter quarter) {
    std::vector<std::string> values;
    values.reserve(keys_.size());
    for (const std::string& key : keys_) {
      const OwnerLabel* label = LabelNamed(key);
      if (key == kJobKey) {
        values.push_back(owner.JobName());
        continue;
      }
      values.push_back(label != nullptr ? owner.*label->part
                                        : std::ranges::find(kPlaceKeys, key, &PlaceKey::name)
                                              ->value(devices_[device_id], LocalOf(quarter)));
    }
    Report::Row& row = rows_[std::move(values)];
    if (rows_.size() > kMaxReportRows) {
      throw UsageError(fmt::format(
          "the report has over {} rows; ask for a shorter period or fewer keys", kMaxReportRows));
    }
    return row;
  }

  sqlite::Connection& database_;
  const ReportQuery& query_;
  WallTime from_;
  std::vector<std::string> keys_;
  std::map<int64_t, BilledDevice> devices_;
  Statement job_row_;
  std::map<int64_t, JobSums> jobs_;  // Those that may still have rows to come.
  std::map<std::vector<std::string>, Report::Row> rows_;
};

// Usage is dated only to the quarter of an hour, so the first record tells better, if it is as old.
std::optional<WallTime> FirstRecordedTime(sqlite::Connection& database,
                                          const std::vector<RecordId>& records) {
  const std::optional<Quarter> oldest = OldestQuarter(database);
  if (records.empty()) return oldest;
  const WallTime start = records.front().start;
  return oldest && *oldest + Quarters(1) <= start ? *oldest : start;
}

void AddGapsTo(Report& report, const std::vector<Gap>& gaps, Interval period) {
  for (const Gap& gap : gaps) {
    const std::string kind(kGapNames[static_cast<size_t>(gap.kind)]);
    const WallTime from = std::max(gap.from, period.from);
    const WallTime to = std::min(gap.to, period.to);
    if (to <= from) continue;
    auto sum = std::ranges::find(report.gaps, kind, &Report::Missing::kind);
    if (sum == report.gaps.end()) sum = report.gaps.insert(sum, {kind, from, to});
    sum->to = std::max(sum->to, to);
    sum->seconds += gap.gpus * Seconds(to - from);
    report.missing_seconds += gap.gpus * Seconds(to - from);
  }
}

}  // namespace

std::map<Quarter, Quarters> LocalOffsetsBetween(Quarter since, Quarter until) {
  constexpr Quarters kDay = std::chrono::days(1);
  const auto offset_at = [](Quarter quarter) {
    return std::chrono::floor<Quarters>(LocalOffsetAt(quarter));
  };
  std::map<Quarter, Quarters> offsets = {{since, offset_at(since)}};
  for (Quarter day = since; day < until; day += kDay) {
    const Quarters before = offsets.rbegin()->second;
    if (offset_at(day + kDay) == before) continue;
    Quarter change = day;
    while (offset_at(change) == before) change += Quarters(1);
    offsets[change] = offset_at(day + kDay);
  }
  return offsets;
}

std::vector<std::string> ReportKeys() {
  std::vector<std::string> keys;
  for (const OwnerLabel& label : kOwnerLabels) keys.emplace_back(label.name);
  keys.emplace_back(kJobKey);
  for (const PlaceKey& key : kPlaceKeys) keys.emplace_back(key.name);
  return keys;
}

void CheckReportKeys(const std::vector<std::string>& keys, const std::vector<std::string>& known) {
  for (const std::string& key : keys) {
    if (std::ranges::count(known, key) == 0) {
      throw UsageError(
          fmt::format("unknown key '{}'; the keys are {}", Printable(key, 40), Join(known, ", ")));
    }
    if (std::ranges::count(keys, key) > 1)
      throw UsageError(fmt::format("the key '{}' is given twice", key));
  }
}

Report SelectReport(sqlite::Connection& database, const ReportQuery& query, WallTime now) {
  CheckReportKeys(query.keys);
  const auto seconds_before = [&](WallTime end) {
    return std::max(0.0, Seconds(std::min({end, now, WallTime(query.until)}) - query.since));
  };

  const std::vector<RecordId> records = SelectRecordIds(database);
  const auto first = std::ranges::find(records, query.from_record, &RecordId::id);
  const WallTime from = first == records.end() ? WallTime() : first->start;
  Summer summer(database, query, from);
  summer.AddUsage();
  const double watched = summer.AddGpuTime(now);
  Report report = std::move(summer).Finish();
  for (const RecordId& record : query.for_merging ? records : std::vector<RecordId>())
    report.records.push_back({record.id, std::string(NameOf(record.cause))});
  report.only_own = !query.audience.sees_all();
  report.dropped_seconds = seconds_before(
      Quarter(Quarters(database.Number("SELECT dropped_before_quarter FROM usage_state"))));
  report.unobserved_seconds = std::max(0.0, seconds_before(now) - report.dropped_seconds - watched);
  if (const std::optional<WallTime> start = FirstRecordedTime(database, records);
      start > WallTime(query.since) && report.dropped_seconds == 0) {
    report.record_start = start;
    report.before_record_seconds = seconds_before(*start);
  }
  const Interval period{std::max<WallTime>(query.since, from), query.until};
  if (SchemaVersion(database) >= 3) AddGapsTo(report, SelectGaps(database, period), period);
  return report;
}

}  // namespace gputally
