#include "store/usage_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>
#include <utility>

#include "base/dates.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "store/schema.h"
#include "store/usage_rows.h"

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

// The keys that are not an owner's labels.
struct PlaceKey {
  std::string_view name;
  std::string (*value)(const BilledDevice&, Quarter local);
};

constexpr PlaceKey kPlaceKeys[] = {
    {"gpu", [](const BilledDevice& device, Quarter) { return std::to_string(device.number); }},
    {"uuid", [](const BilledDevice& device, Quarter) { return device.uuid; }},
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
  Summer(sqlite::Connection& database, const ReportQuery& query)
      : database_(database),
        query_(query),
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
      Job& job = JobWith(id);
      Report::Row& row = RowFor(job.record.owner, rows.Int64(2), quarter);
      row.amounts += AmountsIn(rows, 3);
      if (id != JobRecord::kNobody && job.counted_in.insert(&row).second) ++row.jobs;
    }
  }

  // Returns the seconds that were watched.
  double AddGpuTime(WallTime now) {
    Owner idle;
    const auto first = std::ranges::find_if(keys_, LabelNamed);
    if (first != keys_.end()) idle.*LabelNamed(*first)->part = kIdleOwner;
    Statement rows = InPeriod("SELECT * FROM gpu_time WHERE quarter >= ? AND quarter < ?");
    while (rows.Step()) {
      if (rows.Real(3) > 0)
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
      entry.mapped().values.resize(report.keys.size());
      report.rows.push_back(std::move(entry.mapped()));
    }
    return report;
  }

 private:
  struct Job {
    JobRecord record;
    std::set<const Report::Row*> counted_in;
  };

  Statement InPeriod(const char* sql) {
    Statement statement = database_.Prepare(sql);
    statement.With(NumberOf(query_.since), NumberOf(query_.until));
    return statement;
  }

  Job& JobWith(int64_t id) {
    const auto [entry, is_new] = jobs_.try_emplace(id);
    if (is_new) {
      entry->second.record =
          job_row_.With(id).Step() ? JobIn(job_row_) : JobRecord{.owner = Owner::Unknown()};
    }
    return entry->second;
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
  std::vector<std::string> keys_;
  std::map<int64_t, BilledDevice> devices_;
  Statement job_row_;
  std::map<int64_t, Job> jobs_;  // Those that may still have rows to come.
  std::map<std::vector<std::string>, Report::Row> rows_;
};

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
  for (const PlaceKey& key : kPlaceKeys) keys.emplace_back(key.name);
  return keys;
}

void CheckReportKeys(const std::vector<std::string>& keys) {
  const std::vector<std::string> known = ReportKeys();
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
  if (!HasUsageTables(database))
    return {.keys = query.keys, .unobserved_seconds = seconds_before(now)};

  Summer summer(database, query);
  summer.AddUsage();
  const double watched = summer.AddGpuTime(now);
  Report report = std::move(summer).Finish();
  report.dropped_seconds = seconds_before(
      Quarter(Quarters(database.Number("SELECT dropped_before_quarter FROM usage_state"))));
  report.unobserved_seconds = std::max(0.0, seconds_before(now) - report.dropped_seconds - watched);
  return report;
}

}  // namespace gputally
