#pragma once

#include <cstdint>
#include <optional>

#include "model/accounting/usage_record.h"
#include "store/sqlite.h"

// The daemon's writing of usage.
namespace gputally {

// What schema 3 adds to the tables of usage.
inline constexpr char kUsageTablesUpgrade[] = R"(
CREATE TABLE pending_usage (id INTEGER PRIMARY KEY CHECK (id = 1), batch BLOB NOT NULL);
CREATE TABLE gaps (
  id INTEGER PRIMARY KEY,
  kind TEXT NOT NULL,
  from_unix_us INTEGER NOT NULL,
  to_unix_us INTEGER NOT NULL,
  gpus INTEGER NOT NULL
);
CREATE TABLE unsettled_usage (
  job_id INTEGER NOT NULL,
  mig_profile TEXT NOT NULL,
  held_seconds REAL NOT NULL,
  busy_seconds REAL NOT NULL,
  energy_joules REAL NOT NULL,
  PRIMARY KEY (job_id, mig_profile)
) WITHOUT ROWID;
CREATE TABLE last_bill (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  boot_id TEXT NOT NULL,
  since_boot_us INTEGER NOT NULL,
  time_unix_us INTEGER NOT NULL,
  unanswered_us INTEGER NOT NULL DEFAULT 0,
  gpus INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE clock (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  boot_id TEXT NOT NULL,
  since_boot_us INTEGER NOT NULL,
  time_unix_us INTEGER NOT NULL,
  first_unix_us INTEGER NOT NULL,
  ahead_since_unix_us INTEGER
);
CREATE TABLE clock_leaps (from_unix_us INTEGER PRIMARY KEY, to_unix_us INTEGER NOT NULL);
ALTER TABLE job_devices ADD COLUMN gpu_busy_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE job_devices ADD COLUMN power_capped_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE job_devices ADD COLUMN overheated_seconds REAL NOT NULL DEFAULT 0;
ALTER TABLE job_devices ADD COLUMN power_braked_seconds REAL NOT NULL DEFAULT 0;
)";

// Both read schema 2 as well.
UsageTotals SelectTotals(sqlite::Connection& database);
StoredUsage SelectStoredUsage(sqlite::Connection& database);

// The id of the batch that was added last.
int64_t LastBatch(sqlite::Connection& database);

// Adds the batch to the tables in the caller's transaction, and deletes the pending one. It does
// nothing if the last batch had this `id`: a commit that reports a failure may have reached the
// disk all the same. `stored` are the totals that the tables have.
void AddBatch(sqlite::Connection& database, int64_t id, const UsageBatch& batch,
              const UsageTotals& stored);

// Nothing if no usage is stored.
std::optional<Quarter> OldestQuarter(sqlite::Connection& database);

// Deletes the usage before then, and the jobs that had ended, in one transaction of its own.
void DropUsageBefore(sqlite::Connection& database, Quarter before);

}  // namespace gputally
