#include "store/record_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <random>
#include <string>

#include "model/inventory/devices.h"
#include "store/gap_table.h"
#include "store/schema.h"
#include "store/usage_rows.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

bool HasRecordTable(sqlite::Connection& database) { return SchemaVersion(database) >= 3; }

void InsertRecord(sqlite::Connection& database, const RecordId& record, bool awaits_daemon,
                  bool awaits_totals = false) {
  database.Prepare("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, 0, ?)")
      .With(record.id, record.start, std::string(NameOf(record.cause)), int{awaits_daemon},
            int{awaits_totals})
      .Step();
}

// Its id is the FNV-1a hash of its first rows, so that two migrations of one store agree on it.
void InsertEarlierRecord(sqlite::Connection& database, const std::string& first_rows, Quarter start,
                         RecordCause cause) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : first_rows) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
  InsertRecord(database, {fmt::format("{:016x}", hash), start, cause}, /*awaits_daemon=*/false,
               /*awaits_totals=*/true);
}

// Nodes that were imaged from one share their first rows, so each set of GPUs gets a record.
void AddRecordsForEarlierUsage(sqlite::Connection& database) {
  const std::optional<Quarter> oldest = OldestQuarter(database);
  if (!oldest || database.Number("SELECT count(*) FROM records") > 0) return;
  sqlite::Statement device = database.Prepare("SELECT uuid FROM devices ORDER BY id LIMIT 1");
  InsertEarlierRecord(database,
                      fmt::format("{} {} {}", device.Step() ? device.Text(0) : "",
                                  NumberOf(*oldest), database.Number("SELECT min(id) FROM jobs")),
                      *oldest, RecordCause::kBeforeUpgrade);

  sqlite::Statement lives = database.Prepare(
      "SELECT uuid, min(quarter), max(quarter) FROM gpu_time JOIN devices ON id = device_id GROUP "
      "BY 1 ORDER BY 2, 1");
  std::optional<Quarter> seen_until;
  while (lives.Step()) {
    const Quarter first = QuarterIn(lives, 1);
    if (seen_until && first > *seen_until)
      InsertEarlierRecord(database, fmt::format("{} {}", lives.Text(0), NumberOf(first)), first,
                          RecordCause::kNewMachine);
    seen_until = std::max(seen_until.value_or(first), QuarterIn(lives, 2));
  }
}

void AddNewRecord(sqlite::Connection& database, RecordCause cause, WallTime start,
                  bool awaits_daemon) {
  AddRecordsForEarlierUsage(database);
  std::random_device random;
  InsertRecord(database, {fmt::format("{:08x}{:08x}", random(), random()), start, cause},
               awaits_daemon);
  if (cause != RecordCause::kUpgrade) database.Execute("DELETE FROM last_bill");
}

std::optional<WallTime> TimeOfLastBill(sqlite::Connection& database) {
  if (!HasRecordTable(database)) return std::nullopt;
  sqlite::Statement row = database.Prepare("SELECT time_unix_us FROM last_bill");
  return row.Step() ? std::optional(row.Time(0)) : std::nullopt;
}

}  // namespace

std::vector<RecordId> SelectRecordIds(sqlite::Connection& database) {
  std::vector<RecordId> records;
  if (!HasRecordTable(database)) return records;
  sqlite::Statement rows =
      database.Prepare("SELECT id, start_unix_us, cause FROM records ORDER BY position");
  while (rows.Step()) {
    const auto* term = std::ranges::find(kRecordCauses, rows.Text(2), &Term<RecordCause>::name);
    records.push_back({rows.Text(0), rows.Time(1),
                       term == std::end(kRecordCauses) ? RecordCause::kUnknown : term->key});
  }
  return records;
}

void BeginRecord(sqlite::Connection& database, RecordCause cause, WallTime start) {
  AddNewRecord(database, cause, start, /*awaits_daemon=*/false);
}

void PrepareRecord(sqlite::Connection& database, RecordCause cause, WallTime lacks_from) {
  AddNewRecord(database, cause, lacks_from, /*awaits_daemon=*/true);
}

bool RecordAwaitsDaemon(sqlite::Connection& database) {
  return HasRecordTable(database) &&
         database.Number("SELECT count(*) FROM records WHERE awaits_daemon") > 0;
}

void StartPreparedRecord(sqlite::Connection& database, WallTime now, int gpus) {
  if (!RecordAwaitsDaemon(database)) return;
  const WallTime lacks_from{
      Duration(database.Number("SELECT min(start_unix_us) FROM records WHERE awaits_daemon"))};
  // Pending usage may have been added since it was prepared.
  AddLostTime(database, {std::max(lacks_from, TimeOfLastBill(database).value_or(lacks_from)), now},
              gpus);
  database.Prepare("UPDATE records SET start_unix_us = ?, awaits_daemon = 0 WHERE awaits_daemon")
      .With(now)
      .Step();
  database.Execute("DELETE FROM last_bill");
}

std::vector<RecordId> TakeRecordsWithoutTotals(sqlite::Connection& database) {
  std::vector<RecordId> records;
  for (sqlite::Statement rows = database.Prepare(
           "SELECT id, start_unix_us FROM records WHERE awaits_totals ORDER BY position");
       rows.Step();)
    records.push_back({rows.Text(0), rows.Time(1)});
  if (!records.empty()) database.Execute("UPDATE records SET awaits_totals = 0");
  return records;
}

void AddRecordId(sqlite::Connection& database, const RecordId& record) {
  InsertRecord(database, record, /*awaits_daemon=*/false);
}

void CountCommit(sqlite::Connection& database) {
  database.Execute(
      "UPDATE records SET commits = commits + 1 "
      "WHERE position = (SELECT max(position) FROM records)");
}

int64_t CountedCommits(sqlite::Connection& database) {
  return HasRecordTable(database) ? database.Number("SELECT total(commits) FROM records") : 0;
}

WallTime EndOfUsage(sqlite::Connection& database) {
  if (const std::optional<WallTime> billed = TimeOfLastBill(database)) return *billed;
  const WallTime last_quarter =
      Quarter(Quarters(std::max(database.Number("SELECT max(quarter) FROM gpu_time"),
                                database.Number("SELECT max(quarter) FROM usage"))));
  const std::vector<RecordId> records = SelectRecordIds(database);
  return records.empty() ? last_quarter : std::max(last_quarter, records.back().start);
}

int CountBilledGpus(sqlite::Connection& database) {
  return static_cast<int>(std::max(
      database.Number("SELECT count(*) FROM gpus"),
      database.Number("SELECT count(*) FROM (SELECT DISTINCT gpu, mig_instance FROM devices)")));
}

void AddLostTime(sqlite::Connection& database, Interval lost, int gpus) {
  if (lost.from >= lost.to) return;
  if (gpus == 0) gpus = Devices::kMaxGpus;
  database
      .Prepare(
          "UPDATE gaps SET from_unix_us = min(from_unix_us, ?1), to_unix_us = max(to_unix_us, ?2), "
          "gpus = max(gpus, ?3) WHERE id = (SELECT max(id) FROM gaps "
          "WHERE kind = ?4 AND from_unix_us <= ?2 AND to_unix_us >= ?1)")
      .With(lost.from, lost.to, gpus, std::string(kGapNames[static_cast<size_t>(Gap::Kind::kLost)]))
      .Step();
  if (database.ChangedRows() == 0) AddGap(database, {Gap::Kind::kLost, lost.from, lost.to, gpus});
}

}  // namespace gputally
