#include "store/schema.h"

#include <fmt/core.h>

#include <iterator>

namespace gputally {
namespace {

// Migration N takes the schema from version N - 1 to N. A released one never changes: add another,
// and a sample of its result in tests/unit/store/samples.
constexpr const char* kMigrations[] = {R"(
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
)"};

constexpr int kSchemaVersion = std::size(kMigrations);

// The cache is 256 KiB, and the write-ahead log is cut back to 512 KiB.
constexpr char kWriterSettings[] = R"(
PRAGMA synchronous = FULL;
PRAGMA journal_mode = WAL;
PRAGMA foreign_keys = ON;
PRAGMA cell_size_check = ON;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -256;
PRAGMA wal_autocheckpoint = 100;
PRAGMA journal_size_limit = 524288;
)";

}  // namespace

int SchemaVersion(sqlite::Connection& database) {
  const int64_t version = database.Number("PRAGMA user_version");
  if (version > kSchemaVersion) {
    throw std::runtime_error(
        fmt::format("a newer gputally wrote it (schema {}; this one knows up to {}), so it is left "
                    "untouched; upgrade gputally, or move the file away",
                    version, kSchemaVersion));
  }
  if (version < 0 || (version == 0 && database.Number("SELECT count(*) FROM sqlite_master") > 0)) {
    throw sqlite::Damaged("it is not gputally's database");
  }
  return static_cast<int>(version);
}

void PrepareForWriting(sqlite::Connection& database) {
  int version = SchemaVersion(database);
  // This lets the file shrink when events are dropped. Only an empty file can be given it.
  if (version == 0) database.Execute("PRAGMA auto_vacuum = FULL");
  database.Execute(kWriterSettings);
  for (; version < kSchemaVersion; ++version) {
    database.Execute(fmt::format("BEGIN IMMEDIATE; {} PRAGMA user_version = {}; COMMIT",
                                 kMigrations[version], version + 1));
  }
}

}  // namespace gputally
