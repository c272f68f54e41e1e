#include "store/writer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "store/directory.h"
#include "store/reader.h"
#include "store/schema.h"
#include "store/tables.h"

namespace gputally {
namespace {

// Each deletion is a transaction, which the write-ahead log must hold.
constexpr int64_t kMaxEventsPerDeletion = 5000;

uint64_t BytesIn(sqlite::Connection& database) {
  return database.Number("PRAGMA page_count") * database.Number("PRAGMA page_size");
}

}  // namespace

Writer::Writer(StoreOptions options, std::function<void(HealthRecord)> on_open)
    : options_(std::move(options)), on_open_(std::move(on_open)) {}

void Writer::Add(std::optional<HealthRecord> record, std::vector<Event> events) {
  if (record) record_ = std::move(record);
  std::ranges::move(events, std::back_inserter(events_));
}

void Writer::Sync(Moment now) {
  const bool synced = Attempt([&] {
    if ((database_ && database_->HasMoved()) || (lock_ && !StillLocks(lock_, directory_))) {
      log::Warning("files in {} were removed or replaced; opening the store anew", directory_);
      database_.reset();
      lock_ = {};
      first_event_id_.reset();
    }
    if (!database_) Open();
    Write();
    Trim(now);
  });
  if (synced) failure_.clear();
}

std::optional<std::vector<Event>> Writer::Events(const EventQuery& query) {
  std::optional<std::vector<Event>> events;
  if (!failure_.empty()) return events;
  Attempt([&] {
    if (!database_) {
      Open();
      Write();
    }
    events = SelectEvents(*database_, query);
  });
  return events;
}

// If `action` finds the database damaged, it gets one more try on a fresh one.
bool Writer::Attempt(const std::function<void()>& action) {
  try {
    try {
      action();
    } catch (const sqlite::Damaged& damage) {
      StartAfresh(damage);
      action();
    }
    return true;
  } catch (const sqlite::Error& error) {
    Fail(error, /*from_sqlite=*/true);
  } catch (const std::exception& error) {
    Fail(error, /*from_sqlite=*/false);
  }
  return false;
}

void Writer::Fail(const std::exception& error, bool from_sqlite) {
  Close();
  // SQLite's words for one full disk vary with the step that meets it.
  if (!failure_.empty() && failure_is_from_sqlite_ && from_sqlite) return;
  failure_is_from_sqlite_ = from_sqlite;
  failure_ = Printable(path_.empty() ? error.what() : path_ + ": " + error.what(), 1000);
}

void Writer::Open() {
  if (!lock_) {
    // A directory that is gone is chosen, and made, again.
    if (directory_.empty() || access(directory_.c_str(), F_OK) != 0) {
      path_.clear();
      directory_ = DirectoryForWriting(options_.directory);
      path_ = DatabaseIn(directory_);
    }
    lock_ = LockDirectory(directory_);
  }
  // Reading comes first. It finds a newer schema before anything is touched, and it brings back
  // the stored faults even if nothing can be written.
  std::optional<sqlite::Connection> stored = OpenAtRest(path_);
  if (on_open_) {
    HealthRecord record = stored ? SelectRecord(*stored) : HealthRecord();
    if (!record_) record_ = record;
    std::exchange(on_open_, nullptr)(std::move(record));
  }
  stored.reset();
  // SQLite would open such a file for reading, and give its mode to a new -wal and -shm.
  if (access(path_.c_str(), W_OK) != 0 && errno != ENOENT) {
    throw sqlite::Error(fmt::format("readonly database ({})", ErrorText(errno)));
  }
  database_.emplace(path_, "mode=rwc");
  PrepareForWriting(*database_);
  // Finds a -wal or -shm file that may not be written, before there is a fault to store.
  database_->Execute("BEGIN IMMEDIATE; COMMIT");
}

void Writer::Close() {
  if (database_) database_->CheckpointOnClose();
  database_.reset();
}

void Writer::StartAfresh(const sqlite::Damaged& damage) {
  database_.reset();
  first_event_id_.reset();
  const std::string aside = SetAside(path_);
  log::Error("{} is damaged ({}); it is now {}, and a new one starts without its {}", path_,
             damage.what(), aside, on_open_ ? "faults, drains and events" : "events");
}

void Writer::Write() {
  // Comparing with the file, not with a copy, finds damage while there is still a record to write
  // again. The next start would have none.
  database_->ForgetCachedPages();
  const bool record_differs = SelectRecord(*database_) != *record_;
  if (!record_differs && events_.empty()) return;
  if (!first_event_id_) first_event_id_ = NextEventId(*database_);
  database_->Execute("BEGIN IMMEDIATE");
  if (record_differs) ReplaceRecord(*database_, *record_);
  InsertEvents(*database_, *first_event_id_, events_);
  database_->Execute("COMMIT");
  first_event_id_.reset();
  events_ = std::vector<Event>();
}

void Writer::Trim(Moment now) {
  if (options_.retain > Duration(0)) {
    while (DeleteEvents(*database_, now.wall - options_.retain, kMaxEventsPerDeletion) > 0) {
    }
  }
  while (options_.max_bytes > 0 && BytesIn(*database_) > options_.max_bytes) {
    // A twentieth at a time, so that a full database is not trimmed for every event.
    const int64_t count =
        std::min(database_->Number("SELECT count(*) FROM events") / 20 + 1, kMaxEventsPerDeletion);
    const int64_t deleted = DeleteEvents(*database_, WallTime::max(), count);
    if (deleted == 0) break;
    dropped_for_size_.Add(deleted);
  }
  if (const int64_t count = dropped_for_size_.TakeIfDue(now.steady)) {
    log::Warning("{} outgrew state.max_size ({}); its {} oldest event(s) were dropped", path_,
                 FormatSize(static_cast<double>(options_.max_bytes)), count);
  }
}

}  // namespace gputally
