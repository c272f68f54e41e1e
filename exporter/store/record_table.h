#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/host/record_id.h"
#include "store/sqlite.h"

// The list of records. The caller makes the transactions.
namespace gputally {

// What schema 3 adds. `commits` counts a record's transactions.
inline constexpr char kRecordTableUpgrade[] = R"(
CREATE TABLE records (
  position INTEGER PRIMARY KEY,
  id TEXT NOT NULL,
  start_unix_us INTEGER NOT NULL,
  cause TEXT NOT NULL,
  awaits_daemon INTEGER NOT NULL,
  commits INTEGER NOT NULL,
  awaits_totals INTEGER NOT NULL
);
)";

// Oldest first, so the last is the current one. None in a database of schema 2.
std::vector<RecordId> SelectRecordIds(sqlite::Connection& database);

// Begins a record with a random id. Unless it follows an upgrade, it forgets the last bill, so that
// no earlier time is billed to it. Usage from before any record first gets one of its own.
void BeginRecord(sqlite::Connection& database, RecordCause cause, WallTime start);
// The same for a record that starts only once a daemon bills into it. All the time from
// `lacks_from` until then will be a gap.
void PrepareRecord(sqlite::Connection& database, RecordCause cause, WallTime lacks_from);
bool RecordAwaitsDaemon(sqlite::Connection& database);
// Starts the record that was prepared, if one was.
void StartPreparedRecord(sqlite::Connection& database, WallTime now, int gpus);
// Those of the history that 0.2.0 kept, oldest first, if their month totals are yet to be made.
// They count as made from then on.
std::vector<RecordId> TakeRecordsWithoutTotals(sqlite::Connection& database);

// For a salvage that has lost the row of a record whose id is known.
void AddRecordId(sqlite::Connection& database, const RecordId& record);

void CountCommit(sqlite::Connection& database);
// Of all records; 0 in a database of schema 2.
int64_t CountedCommits(sqlite::Connection& database);

// Until when the tables are known to have all usage; 1970 if they have none.
WallTime EndOfUsage(sqlite::Connection& database);
// How many GPUs and MIG instances can be held at once, at most; 0 if it knows of none.
int CountBilledGpus(sqlite::Connection& database);
// Adds a gap of kind kLost, or extends one that it overlaps. Give 0 for `gpus` if it is not known.
void AddLostTime(sqlite::Connection& database, Interval lost, int gpus);

}  // namespace gputally
