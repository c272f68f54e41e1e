#include "store/schema.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/text.h"
#include "store/month_tables.h"
#include "store/record_table.h"
#include "store/tables.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

// What a new database starts from: the first schema that was released, which never changes.
constexpr char kFirstSchema[] = R"(
CREATE TABLE node (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  boot_id TEXT NOT NULL,
  driver_version TEXT NOT NULL,
  log_sequence INTEGER,
  log_since_boot_us INTEGER
);
CREATE TABLE gpus (
  id INTEGER PRIMARY KEY,
  number INTEGER NOT NULL,
  uuid TEXT NOT NULL,
  name TEXT NOT NULL,
  pci_bus_id TEXT NOT NULL,
  energy_counter_joules REAL,
  most_links INTEGER NOT NULL,
  cured_unix_us INTEGER
);
CREATE TABLE faults (
  id INTEGER PRIMARY KEY,
  gpu_id INTEGER NOT NULL REFERENCES gpus ON DELETE CASCADE,
  reason TEXT NOT NULL,
  code INTEGER NOT NULL,
  detail TEXT NOT NULL,
  since_unix_us INTEGER NOT NULL
);
CREATE TABLE events (
  id INTEGER PRIMARY KEY,
  time_unix_us INTEGER NOT NULL,
  kind TEXT NOT NULL,
  gpu INTEGER,
  uuid TEXT NOT NULL,
  pci_address TEXT NOT NULL,
  reason TEXT NOT NULL,
  code INTEGER NOT NULL,
  text TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (time_unix_us);
CREATE TABLE event_owners (
  event_id INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
  owner INTEGER NOT NULL,
  label TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (event_id, owner, label)
) WITHOUT ROWID;
CREATE TABLE devices (
  id INTEGER PRIMARY KEY,
  uuid TEXT NOT NULL,
  gpu INTEGER NOT NULL,
  name TEXT NOT NULL,
  mig_instance INTEGER,
  mig_profile TEXT NOT NULL
);
CREATE INDEX devices_by_uuid ON devices (uuid);
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,
  start_unix_us INTEGER NOT NULL,
  end_unix_us INTEGER NOT NULL,
  running INTEGER NOT NULL,
  user TEXT NOT NULL,
  account TEXT NOT NULL,
  slurm_job TEXT NOT NULL,
  array_task TEXT NOT NULL,
  namespace TEXT NOT NULL,
  pod TEXT NOT NULL,
  container TEXT NOT NULL,
  unit TEXT NOT NULL,
  stopped_seconds REAL NOT NULL DEFAULT 0
);
CREATE INDEX jobs_by_user ON jobs (user);
CREATE INDEX jobs_by_slurm_job ON jobs (slurm_job) WHERE slurm_job != '';
CREATE INDEX jobs_by_array_task ON jobs (array_task) WHERE array_task != '';
CREATE INDEX jobs_by_pod ON jobs (pod) WHERE pod != '';
CREATE INDEX running_jobs ON jobs (running) WHERE running;
CREATE TABLE job_devices (
  job_id INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
  device_id INTEGER NOT NULL,
  held_seconds REAL NOT NULL,
  busy_seconds REAL NOT NULL,
  energy_joules REAL NOT NULL,
  present_seconds REAL NOT NULL,
  observed_seconds REAL NOT NULL,
  estimated_seconds REAL NOT NULL,
  throttled_seconds REAL NOT NULL,
  stalled_seconds REAL NOT NULL,
  profiled_seconds REAL NOT NULL,
  sm_active_seconds REAL NOT NULL,
  tensor_active_seconds REAL NOT NULL,
  had_process INTEGER NOT NULL,
  peak_memory_bytes REAL,
  total_memory_bytes REAL,
  PRIMARY KEY (job_id, device_id)
) WITHOUT ROWID;
CREATE TABLE usage (
  quarter INTEGER NOT NULL,
  job_id INTEGER NOT NULL,
  device_id INTEGER NOT NULL,
  held_seconds REAL NOT NULL,
  busy_seconds REAL NOT NULL,
  energy_joules REAL NOT NULL,
  PRIMARY KEY (quarter, job_id, device_id)
) WITHOUT ROWID;
CREATE TABLE gpu_time (
  quarter INTEGER NOT NULL,
  device_id INTEGER NOT NULL,
  watched_seconds REAL NOT NULL,
  idle_energy_joules REAL NOT NULL,
  PRIMARY KEY (quarter, device_id)
) WITHOUT ROWID;
CREATE TABLE usage_totals (
  user TEXT NOT NULL,
  account TEXT NOT NULL,
  namespace TEXT NOT NULL,
  mig_profile TEXT NOT NULL,
  held_seconds REAL NOT NULL,
  busy_seconds REAL NOT NULL,
  energy_joules REAL NOT NULL,
  last_charged_unix_us INTEGER NOT NULL,
  PRIMARY KEY (user, account, namespace, mig_profile)
) WITHOUT ROWID;
CREATE TABLE usage_state (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  last_batch INTEGER NOT NULL,
  dropped_before_quarter INTEGER
);
INSERT INTO usage_state VALUES (1, 0, NULL);
)";

// For each later version, the SQL that leads to it. A released one never changes: add another, and
// a sample of its result in tests/unit/store/samples.
std::vector<std::string> Migrations() {
  return {std::string(kHealthTablesUpgrade) + kRecordTableUpgrade + kUsageTablesUpgrade +
          kMonthTablesUpgrade};
}

// The cache is 256 KiB, and the write-ahead log is cut back to 512 KiB.
constexpr char kWriterSettings[] = R"(
PRAGMA synchronous = FULL;
PRAGMA journal_mode = WAL;
PRAGMA foreign_keys = ON;
PRAGMA cell_size_check = ON;
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -256;
PRAGMA wal_autocheckpoint = 100;
PRAGMA journal_size_limit = 524288;
)";

}  // namespace

void RequireKnownVersion(int64_t version) {
  if (version > kSchemaVersion) {
    throw std::runtime_error(
        fmt::format("a newer gputally wrote it (schema {}; this one knows up to {}), so it is left "
                    "untouched; upgrade gputally, or move the file away",
                    version, kSchemaVersion));
  }
}

int SchemaVersion(sqlite::Connection& database) {
  const int64_t version = database.Number("PRAGMA user_version");
  RequireKnownVersion(version);
  const bool is_new = version == 0 && database.Number("SELECT count(*) FROM sqlite_master") == 0;
  if (version < kFirstSchemaVersion && !is_new) {
    throw sqlite::Damaged("it is not gputally's database");
  }
  return static_cast<int>(version);
}

void Migrate(sqlite::Connection& database, int target) {
  const auto step = [&](const std::string& sql, int version) {
    database.Execute(
        fmt::format("BEGIN IMMEDIATE; {} PRAGMA user_version = {}; COMMIT", sql, version));
  };
  if (SchemaVersion(database) == 0) step(kFirstSchema, kFirstSchemaVersion);
  for (int version = SchemaVersion(database); version < target; ++version)
    step(Migrations().at(version - kFirstSchemaVersion), version + 1);
}

void RequireIntact(sqlite::Connection& database) {
  database.ForgetCachedPages();
  sqlite::Statement check = database.Prepare("PRAGMA integrity_check(1)");
  if (check.Step() && check.Text(0) != "ok")
    throw sqlite::Damaged(Printable(Split(check.Text(0), "\n").back()));
  sqlite::Connection model = sqlite::Connection::InMemory();
  Migrate(model, SchemaVersion(database));
  sqlite::Statement names = model.Prepare("SELECT name FROM sqlite_master WHERE type = 'table'");
  while (names.Step()) database.Prepare(("SELECT * FROM " + names.Text(0)).c_str());
}

void PrepareForWriting(sqlite::Connection& database) {
  // This lets the file shrink when records are dropped. Only an empty file can be given it.
  if (SchemaVersion(database) == 0) database.Execute("PRAGMA auto_vacuum = FULL");
  database.Execute(kWriterSettings);
  Migrate(database);
}

}  // namespace gputally
