#include "store/salvage.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "store/record_table.h"
#include "store/table_rescue.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

using HolesByTable = std::map<std::string, std::vector<Hole>>;

WallTime StartOfQuarter(int64_t number) {
  // A damaged row may have any number.
  constexpr int64_t kYear2300 = 11'571'000;
  return Quarter(Quarters(std::clamp<int64_t>(number, 0, kYear2300)));
}

// No usage is older; 1970 if nothing tells.
WallTime StartOfHistory(sqlite::Connection& database, const HolesByTable& holes,
                        const std::optional<Progress>& known) {
  const std::optional<Quarter> oldest = OldestQuarter(database);
  const auto starts_whole = [&](const char* table) {
    return !holes.contains(table) || holes.at(table).front().after.has_value();
  };
  if (oldest && (starts_whole("gpu_time") || starts_whole("usage"))) return *oldest;
  const std::vector<RecordId> records = SelectRecordIds(database);
  if (records.empty() && !known) return {};
  const WallTime start = records.empty() ? known->since : records.front().start;
  return oldest ? std::min<WallTime>(start, *oldest) : start;
}

// When a main file ends that is an older copy, and was read with the write-ahead log of a newer.
std::optional<WallTime> EndOfOlderMainFile(const std::string& path,
                                           const std::optional<Progress>& known) {
  if (!known || CheckpointedCommits(path).value_or(known->checkpointed) >= known->checkpointed)
    return std::nullopt;
  try {
    sqlite::Connection main_file = OpenMainFile(path);
    return std::max(known->since, EndOfUsage(main_file));
  } catch (const sqlite::Error&) {
    return known->since;
  }
}

std::vector<Interval> LostTimes(sqlite::Connection& database, const HolesByTable& holes,
                                const SalvageOptions& options) {
  const Interval history{StartOfHistory(database, holes, options.known), options.now};
  // Any time may have had a gap.
  if (holes.contains("gaps")) return {history};
  std::vector<Interval> lost;
  if (holes.contains("usage")) {
    for (const Hole& hole : holes.at("usage")) {
      lost.push_back({hole.after ? StartOfQuarter(*hole.after) : history.from,
                      hole.before ? StartOfQuarter(*hole.before) + Quarters(1) : history.to});
    }
  }
  // Usage whose job or device is lost stays, but not with its owner or its MIG profile.
  if (holes.contains("jobs") || holes.contains("devices")) {
    sqlite::Statement rows = database.Prepare(
        "SELECT DISTINCT quarter FROM usage WHERE device_id NOT IN (SELECT id FROM devices) OR "
        "(job_id != ? AND job_id NOT IN (SELECT id FROM jobs)) ORDER BY quarter");
    for (rows.With(kNoJob); rows.Step();)
      lost.push_back({StartOfQuarter(rows.Int64(0)), StartOfQuarter(rows.Int64(0)) + Quarters(1)});
  }
  // A daemon that is billing still has its pending usage.
  if ((holes.contains("pending_usage") && !options.is_billing) ||
      (options.known && CountedCommits(database) < options.known->commits)) {
    lost.push_back({std::max(history.from, EndOfUsage(database)), history.to});
  }
  return lost;
}

// Mends what the other tables expect of one that has lost rows.
void MendReferences(sqlite::Connection& database) {
  database.Execute(R"(
INSERT OR IGNORE INTO usage_state (id, last_batch) VALUES (1, 0);
DELETE FROM event_owners WHERE event_id NOT IN (SELECT id FROM events);
INSERT INTO devices (id, uuid, gpu, name, mig_profile)
  SELECT device_id, 'unknown', -1, '', '' FROM (
    SELECT device_id FROM usage UNION SELECT device_id FROM gpu_time
    UNION SELECT device_id FROM job_devices EXCEPT SELECT id FROM devices);
)");
}

void PutFaultsInDoubt(sqlite::Connection& database) {
  // The kernel log is read again, since it may still have the Xids.
  database.Execute(R"(
DELETE FROM health_loss;
INSERT INTO health_loss VALUES ('the store was damaged where it keeps the faults');
UPDATE node SET log_sequence = NULL, log_since_boot_us = NULL;
)");
}

}  // namespace

std::vector<std::string> Salvage(const std::string& path, sqlite::Connection& target,
                                 const SalvageOptions& options) {
  const std::optional<Progress>& known = options.known;
  const std::optional<WallTime> older_until = EndOfOlderMainFile(path, known);
  std::set<std::string> skipped;
  if (options.without_history)
    skipped = {"usage", "gpu_time", "jobs", "job_devices", "events", "event_owners"};
  const HolesByTable holes = RescueTables(path, target, skipped);

  target.Execute("BEGIN");
  if (known && holes.contains("records") && SelectRecordIds(target).empty())
    AddRecordId(target, {known->record, known->since, RecordCause::kUnknown});
  std::vector<Interval> lost = LostTimes(target, holes, options);
  if (older_until) lost.push_back({*older_until, options.now});
  std::ranges::sort(lost, {}, &Interval::from);
  const int gpus = std::max(CountBilledGpus(target), known ? known->gpus : 0);
  WallTime accounted_until = EndOfUsage(target);
  for (const Interval& interval : lost) {
    // Usage can be dated later than now, by a clock that has since been set back.
    const WallTime to =
        interval.from < options.now ? std::min(interval.to, options.now) : interval.to;
    AddLostTime(target, {interval.from, to}, gpus);
    if (interval.to >= options.now) accounted_until = options.now;
  }
  if (accounted_until == WallTime()) accounted_until = options.now;

  MendReferences(target);
  if (std::ranges::any_of(std::array{"node", "gpus", "faults", "health_loss"},
                          [&](const char* table) { return holes.contains(table); })) {
    PutFaultsInDoubt(target);
  }
  const RecordCause cause = older_until ? RecordCause::kOlderCopy : RecordCause::kSalvage;
  if (options.is_billing) {
    BeginRecord(target, cause, options.now);
  } else {
    PrepareRecord(target, cause, accounted_until);
  }
  target.Execute("COMMIT");

  std::vector<std::string> tables;
  tables.reserve(holes.size());
  for (const auto& [table, own] : holes) tables.push_back(table);
  return tables;
}

}  // namespace gputally
