#include "store/reader.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "base/unique_fd.h"
#include "base/usage_error.h"
#include "store/directory.h"
#include "store/schema.h"
#include "store/tables.h"
#include "store/usage_draft.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

constexpr int kAttempts = 5;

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

}  // namespace

std::optional<sqlite::Connection> OpenAtRest(const std::string& path) {
  const bool has_log = SizeOf(path + "-wal") > 0;
  if (SizeOf(path) == 0) {
    // SQLite would delete such a log.
    if (has_log) throw sqlite::Damaged("only its write-ahead log is left");
    return std::nullopt;
  }
  // Even a read-only connection makes a -wal and a -shm file. An immutable one makes neither, but
  // ignores the log; an exclusive one reads the log, and keeps its index in memory.
  sqlite::Connection database(path, has_log ? "mode=ro&vfs=unix-none" : "mode=ro&immutable=1");
  database.Execute("PRAGMA locking_mode = EXCLUSIVE");
  return Begin(std::move(database));
}

sqlite::Connection OpenBesideWriter(const std::string& directory) {
  sqlite::Connection database(DatabaseIn(directory), "mode=ro");
  database.Execute("PRAGMA temp_store = MEMORY; BEGIN");
  return database;
}

// A daemon that starts or stops during the read can spoil it, so it is then made again.
bool ReadStored(const std::string& directory,
                const std::function<void(sqlite::Connection&)>& select) {
  if (directory.empty()) return false;
  const std::string path = DatabaseIn(DirectoryForReading(directory));
  std::string failure = "it keeps changing";
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    try {
      const auto last_change = LastChange(path);
      const bool in_use = IsInUse(path);
      auto database = in_use ? Begin({path, "mode=ro&readonly_shm=1"}) : OpenAtRest(path);
      if (!database) return false;
      select(*database);
      if (in_use || LastChange(path) == last_change) return true;
    } catch (const UsageError&) {
      throw;
    } catch (const std::runtime_error& error) {
      failure = error.what();
    }
  }
  throw std::runtime_error(fmt::format("cannot read {}: {}", path, failure));
}

bool ReadStoredUsage(const std::string& directory,
                     const std::function<void(sqlite::Connection&)>& select) {
  return ReadStored(directory, [&](sqlite::Connection& database) {
    const std::optional<UsageBatch> draft =
        ReadDraft(database, DatabaseIn(DirectoryForReading(directory)));
    if (!draft) return select(database);
    sqlite::Connection copy = database.Copy();
    AddBatch(copy, LastBatch(copy) + 1, *draft, {});
    select(copy);
  });
}

std::optional<HealthRecord> ReadStoredHealth(const std::string& directory) {
  std::optional<HealthRecord> record;
  ReadStored(directory, [&](sqlite::Connection& database) { record = SelectRecord(database); });
  return record;
}

std::optional<std::vector<Event>> ReadStoredEvents(const std::string& directory,
                                                   const EventQuery& query) {
  std::optional<std::vector<Event>> events;
  ReadStored(directory,
             [&](sqlite::Connection& database) { events = SelectEvents(database, query); });
  return events;
}

}  // namespace gputally
