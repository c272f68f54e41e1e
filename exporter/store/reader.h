#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

#include "model/accounting/usage_record.h"
#include "model/health/event.h"
#include "model/health/health_record.h"
#include "store/sqlite.h"

// Ways to read the store that change nothing.
namespace gputally {

// Opens a database that no process is writing, in a way that makes, changes and locks no file, and
// so works on a disk that is full or read-only. Nothing if it has no tables yet.
std::optional<sqlite::Connection> OpenAtRest(const std::string& path);

// For a thread of the daemon that has the store in `directory` open. It holds up no write.
sqlite::Connection OpenBesideWriter(const std::string& directory);

// Tells a daemon's readers how to open the database. The ways that need no writable disk would drop
// the locks of the writer's connection, so they are only for while it has none.
struct WriterState {
  std::shared_mutex mutex;  // Held shared for a whole read.
  bool has_connection = false;
};

// For a thread of the daemon, whether or not its disk takes writes. Throws sqlite::Damaged, unless
// `salvage` has it read a temporary copy of what is sound instead.
void ReadInDaemon(const std::string& directory, WriterState& writer, bool salvage,
                  const std::function<void(sqlite::Connection&)>& select);

// What a daemon has in memory, and its database may lack.
struct UnsavedChanges {
  int64_t first_batch_id = 0;             // Those of this run count up from it.
  std::map<int64_t, UsageBatch> batches;  // By id. They include all that is pending.
  std::vector<Event> events;
};

// A temporary copy with those changes; nothing if there is no room for one.
std::optional<sqlite::Connection> CopyWith(sqlite::Connection& database,
                                           const UnsavedChanges& unsaved);

// Puts into the tables of a copy the pending usage of the database at `path`, if it has any.
void AddPendingUsage(sqlite::Connection& copy, const std::string& path);

// Fills the empty `target` with what is sound in the directory's database.
void SalvageStored(const std::string& directory, sqlite::Connection& target, WallTime now);

// For commands; these work whether or not a daemon has the store open. They give false or nothing
// if there is no store, and throw std::runtime_error, or sqlite::Damaged, if it cannot be read.
// `select` may be called more than once, and then its last result stands.
bool ReadStored(const std::string& directory,
                const std::function<void(sqlite::Connection&)>& select);
// With the pending usage of a daemon that was killed, or still runs. Of a damaged store it reads
// what is sound, with gaps for the rest.
bool ReadStoredUsage(const std::string& directory,
                     const std::function<void(sqlite::Connection&)>& select);
// With `loss` set if the database lacks a fault that was active.
std::optional<HealthRecord> ReadStoredHealth(const std::string& directory);

}  // namespace gputally
