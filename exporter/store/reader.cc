#include "store/reader.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "base/log.h"
#include "base/unique_fd.h"
#include "base/usage_error.h"
#include "loop/now.h"
#include "store/directory.h"
#include "store/fault_list.h"
#include "store/pending_usage.h"
#include "store/replacement.h"
#include "store/salvage.h"
#include "store/schema.h"
#include "store/tables.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

constexpr int kAttempts = 5;
constexpr int64_t kMaxBatchesOfARun = int64_t{1} << 30U;

// All that is read after this comes from one state of the database.
std::optional<sqlite::Connection> Begin(sqlite::Connection database) {
  database.Execute("BEGIN");
  if (SchemaVersion(database) == 0) return std::nullopt;
  return database;
}

// In WAL mode, a connection holds a lock on the database for as long as it is open.
bool IsInUse(const std::string& path) {
  if (SizeOf(path) == 0 || SizeOf(path + "-shm") == 0) return false;
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  return file && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

std::filesystem::file_time_type LastChange(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::last_write_time(path, ignored);
}

// Even a read-only connection makes a -wal and a -shm file. An immutable one makes neither, but
// ignores the log; an exclusive one reads the log, and keeps its index in memory.
sqlite::Connection OpenWithoutTrace(const std::string& path) {
  const bool has_log = SizeOf(path + "-wal") > 0;
  // SQLite would delete such a log.
  if (has_log && SizeOf(path) == 0) throw sqlite::Damaged("only its write-ahead log is left");
  sqlite::Connection database(path, has_log ? "mode=ro&vfs=unix-none" : "mode=ro&immutable=1");
  database.Execute("PRAGMA locking_mode = EXCLUSIVE");
  return database;
}

// In memory if $TMPDIR has no room for it.
sqlite::Connection FilledCopy(const std::function<void(sqlite::Connection&)>& fill) {
  sqlite::Connection copy = sqlite::Connection::Temporary();
  try {
    fill(copy);
  } catch (const sqlite::Damaged&) {
    throw;
  } catch (const sqlite::Error&) {
    copy = sqlite::Connection::InMemory();
    fill(copy);
  }
  return copy;
}

}  // namespace

std::optional<sqlite::Connection> OpenAtRest(const std::string& path) {
  if (SizeOf(path) == 0 && SizeOf(path + "-wal") == 0) return std::nullopt;
  return Begin(OpenWithoutTrace(path));
}

sqlite::Connection OpenBesideWriter(const std::string& directory) {
  sqlite::Connection database(DatabaseIn(directory), "mode=ro");
  database.Execute("PRAGMA temp_store = MEMORY; BEGIN");
  return database;
}

void ReadInDaemon(const std::string& directory, WriterState& writer, bool salvage,
                  const std::function<void(sqlite::Connection&)>& select) {
  const std::shared_lock lock(writer.mutex);
  if (writer.has_connection) {
    sqlite::Connection database = OpenBesideWriter(directory);
    return select(database);
  }
  try {
    if (ReadStored(directory, select)) return;
    // The disk has not even taken the tables.
    sqlite::Connection empty = sqlite::Connection::InMemory();
    Migrate(empty);
    select(empty);
  } catch (const sqlite::Damaged&) {
    if (!salvage) throw;
    sqlite::Connection copy =
        FilledCopy([&](sqlite::Connection& empty) { SalvageStored(directory, empty, WallNow()); });
    select(copy);
  }
}

std::optional<sqlite::Connection> CopyWith(sqlite::Connection& database,
                                           const UnsavedChanges& unsaved) {
  try {
    sqlite::Connection copy = sqlite::Connection::Temporary();
    database.CopyTo(copy);
    copy.Execute("PRAGMA journal_mode = MEMORY");  // A small copy then needs no file at all.
    Migrate(copy);
    // The disk may have taken some of them by now.
    const int64_t last = LastBatch(copy);
    const bool is_of_this_run =
        last >= unsaved.first_batch_id && last - unsaved.first_batch_id < kMaxBatchesOfARun;
    copy.Execute("BEGIN");
    for (const auto& [id, batch] : unsaved.batches) {
      if (!is_of_this_run || id > last) AddBatch(copy, id, batch, {});
    }
    AddMissingEvents(copy, unsaved.events);
    copy.Execute("COMMIT");
    return copy;
  } catch (const sqlite::Damaged&) {
    throw;
  } catch (const sqlite::Error&) {
    return std::nullopt;
  }
}

void AddPendingUsage(sqlite::Connection& copy, const std::string& path) {
  const std::optional<UsageBatch> pending = ReadPendingUsage(copy, path);
  if (!pending) return;
  Migrate(copy);
  copy.Execute("BEGIN");
  AddBatch(copy, LastBatch(copy) + 1, *pending, {});
  copy.Execute("COMMIT");
}

void SalvageStored(const std::string& directory, sqlite::Connection& target, WallTime now) {
  SalvageOptions options;
  if (const auto stored = ReadProgress(directory)) options.known = stored->progress;
  options.now = EndOfLoss(now, options.known);
  Salvage(LatestDatabaseAt(DatabaseIn(directory)), target, options);
}

// A daemon that starts or stops during the read can spoil it, so it is then made again.
bool ReadStored(const std::string& directory,
                const std::function<void(sqlite::Connection&)>& select) {
  if (directory.empty()) return false;
  std::string path;
  std::string failure = "it keeps changing";
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    path = LatestDatabaseAt(DatabaseIn(directory));
    const auto last_change = LastChange(path);
    try {
      const bool in_use = IsInUse(path);
      auto database = in_use ? Begin({path, "mode=ro&readonly_shm=1"}) : OpenAtRest(path);
      if (!database) return false;
      select(*database);
      if (in_use || LastChange(path) == last_change) return true;
    } catch (const UsageError&) {
      throw;
    } catch (const sqlite::Damaged& damage) {
      failure = damage.what();
      if (attempt > 0 && LastChange(path) == last_change)
        throw sqlite::Damaged(fmt::format("cannot read {}: {}", path, failure));
    } catch (const std::runtime_error& error) {
      failure = error.what();
    }
  }
  throw std::runtime_error(fmt::format("cannot read {}: {}", path, failure));
}

bool ReadStoredUsage(const std::string& directory,
                     const std::function<void(sqlite::Connection&)>& select) {
  const auto read_copy = [&](const std::function<void(sqlite::Connection&)>& fill) {
    sqlite::Connection copy = FilledCopy([&](sqlite::Connection& empty) {
      fill(empty);
      AddPendingUsage(empty, DatabaseIn(directory));
    });
    select(copy);
  };
  try {
    return ReadStored(directory, [&](sqlite::Connection& database) {
      if (!ReadPendingUsage(database, DatabaseIn(directory))) return select(database);
      read_copy([&](sqlite::Connection& copy) { database.CopyTo(copy); });
    });
  } catch (const sqlite::Damaged& damage) {
    read_copy([&](sqlite::Connection& copy) {
      SalvageStored(directory, copy, WallNow());
      // An empty answer would pass for a node on which nothing has happened.
      if (!OldestQuarter(copy) && NextEventId(copy) == 1) throw sqlite::Damaged(damage.what());
    });
    log::Warning("{}; this answer has what is sound in it", damage.what());
    return true;
  }
}

std::optional<HealthRecord> ReadStoredHealth(const std::string& directory) {
  if (directory.empty()) return std::nullopt;
  const FaultList list(DatabaseIn(directory));
  std::optional<HealthRecord> record;
  ReadStored(directory, [&](sqlite::Connection& database) { record = SelectRecord(database); });
  if (std::string loss = list.LossIn(record.value_or(HealthRecord())); !loss.empty()) {
    if (!record) record.emplace();
    record->loss = std::move(loss);
  }
  return record;
}

}  // namespace gputally
