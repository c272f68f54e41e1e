#include "store/writer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <exception>
#include <iterator>
#include <random>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "store/directory.h"
#include "store/reader.h"
#include "store/schema.h"
#include "store/tables.h"
#include "store/usage_tables.h"

namespace gputally {

Writer::Writer(StoreOptions options, std::function<void(StoreContents)> on_open)
    : options_(std::move(options)),
      on_open_(std::move(on_open)),
      trimmer_(options_.retain, options_.max_bytes),
      first_batch_id_((int64_t{std::random_device()()} << 30U) + 1),
      batch_id_(first_batch_id_) {}

void Writer::Add(UsageBatch batch, Durability durability) {
  batch_ = std::move(batch);
  durability_ = durability;
  dropped_draft_ = false;
  ++batch_id_;
}

void Writer::Add(std::optional<HealthRecord> record, std::vector<Event> events) {
  if (record) record_ = std::move(record);
  std::ranges::move(events, std::back_inserter(events_));
}

void Writer::Sync(Moment now, bool only_draft) {
  const bool synced = Attempt([&] {
    if ((database_ && database_->HasMoved()) || (lock_ && !StillLocks(lock_, directory_))) {
      log::Warning("files in {} were removed or replaced; opening the store anew", directory_);
      database_.reset();
      lock_ = {};
      first_event_id_.reset();
    }
    if (database_ && only_draft) return WriteDraft();
    if (!database_) Open();
    Write();
    trimmer_.Trim(*database_, path_, now);
    WriteDraft();
  });
  if (synced) failure_.clear();
  if (batch_ && durability_ != Durability::kCommitted) {
    batch_.reset();
    dropped_draft_ = true;
  }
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
  } catch (const LockedOut& error) {
    was_locked_out_ = true;
    Fail(error, /*from_sqlite=*/false);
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
      drafts_.reset();
      directory_ = DirectoryForWriting(options_.directory);
      path_ = DatabaseIn(directory_);
    }
    lock_ = LockDirectory(directory_);
  }
  // Reading comes first. It finds a newer schema before anything is touched, and it brings back
  // the stored faults even if nothing can be written.
  std::optional<sqlite::Connection> stored = OpenAtRest(path_);
  if (on_open_) Recall(stored);
  stored.reset();
  // SQLite would open such a file for reading, and give its mode to a new -wal and -shm.
  if (access(path_.c_str(), W_OK) != 0 && errno != ENOENT) {
    throw sqlite::Error(fmt::format("readonly database ({})", ErrorText(errno)));
  }
  database_.emplace(path_, "mode=rwc");
  PrepareForWriting(*database_);
  // Finds a -wal or -shm file that may not be written, before there is a fault to store.
  database_->Execute("BEGIN IMMEDIATE; COMMIT");
  if (!drafts_) drafts_.emplace(path_);
  stored_totals_ = SelectStoredUsage(*database_).totals;
  CommitRecoveredDraft();
  stored_batch_id_ = LastBatch(*database_);
}

void Writer::Recall(std::optional<sqlite::Connection>& stored) {
  StoreContents contents{.directory = directory_, .taken_over = was_locked_out_};
  std::exception_ptr damage;
  if (stored) {
    contents.health = SelectRecord(*stored);
    try {
      contents.usage = SelectStoredUsage(*stored);
      recovered_ = ReadDraft(*stored, path_);
      if (recovered_) Include(*recovered_, contents.usage);
      contents.fault_events = SelectFaultEvents(*stored, contents.health);
    } catch (const sqlite::Damaged&) {
      damage = std::current_exception();  // What could be read still counts.
    }
  }
  if (!record_) record_ = contents.health;
  std::exchange(on_open_, nullptr)(std::move(contents));
  if (damage) std::rethrow_exception(damage);
}

void Writer::CommitRecoveredDraft() {
  if (!recovered_) return;
  database_->Execute("BEGIN IMMEDIATE");
  AddBatch(*database_, first_batch_id_, *recovered_, stored_totals_);
  database_->Execute("COMMIT");
  stored_totals_ = std::exchange(recovered_, {})->totals;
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
             damage.what(), aside,
             on_open_ ? "faults, drains, events and usage" : "events and usage");
}

void Writer::Write() {
  // Comparing with the file, not with a copy, finds damage while there is still a record to write
  // again. The next start would have none.
  database_->ForgetCachedPages();
  const bool record_differs = SelectRecord(*database_) != *record_;
  const bool commits_batch = batch_ && durability_ == Durability::kCommitted;
  if (!record_differs && events_.empty() && !commits_batch) return;
  if (!first_event_id_) first_event_id_ = NextEventId(*database_);
  database_->Execute("BEGIN IMMEDIATE");
  if (record_differs) ReplaceRecord(*database_, *record_);
  InsertEvents(*database_, *first_event_id_, events_);
  if (commits_batch) AddBatch(*database_, batch_id_, *batch_, stored_totals_);
  database_->Execute("COMMIT");
  if (commits_batch) {
    stored_totals_ = std::exchange(batch_, {})->totals;
    stored_batch_id_ = batch_id_;
  }
  first_event_id_.reset();
  events_ = std::vector<Event>();
}

void Writer::WriteDraft() {
  if (!batch_) return;
  if (drafts_->Write(*batch_, stored_batch_id_, stored_totals_,
                     /*sync=*/durability_ == Durability::kSyncedDraft)) {
    batch_.reset();
  } else if (!std::exchange(warned_of_drafts_, true)) {
    log::Warning("cannot write a draft beside {} ({}); while so, usage is committed every interval",
                 path_, ErrorText(errno));
  }
}

}  // namespace gputally
