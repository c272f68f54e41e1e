#include "store/writer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <exception>
#include <iterator>
#include <mutex>
#include <random>
#include <stdexcept>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "store/erasure.h"
#include "store/month_tables.h"
#include "store/pending_usage.h"
#include "store/record_table.h"
#include "store/replacement.h"
#include "store/schema.h"
#include "store/tables.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

std::vector<std::string> UuidsIn(const HealthRecord& record) {
  std::vector<std::string> uuids;
  for (const KnownGpu& gpu : record.gpus) {
    if (!gpu.uuid.empty()) uuids.push_back(gpu.uuid);
  }
  return uuids;
}

}  // namespace

Writer::Writer(StoreOptions options, std::function<void(StoreContents)> on_open,
               std::function<void(RecordId)> on_record)
    : options_(std::move(options)),
      on_open_(std::move(on_open)),
      on_record_(std::move(on_record)),
      trimmer_(options_.retain, options_.max_bytes),
      first_batch_id_((int64_t{std::random_device()()} << 30U) + 1),
      batch_id_(first_batch_id_) {}

void Writer::Write(StoreChanges changes, Moment now) {
  const bool only_pending_usage = changes.usage && changes.usage->pending && !changes.record &&
                                  changes.events.empty() && !changes.check;
  verify_ = verify_ || changes.verify;
  if (changes.record) {
    if (record_ && record_gpus_.empty()) record_gpus_ = UuidsIn(*record_);
    record_ = std::move(changes.record);
  }
  std::ranges::move(changes.events, std::back_inserter(events_));
  if (changes.usage) {
    usage_ = std::move(changes.usage);
    ++batch_id_;
  }
  if (fault_list_) fault_list_->RemoveEnded(*record_);
  try {
    try {
      TryToWrite(only_pending_usage, now);
    } catch (const sqlite::Damaged& damage) {
      // With no checkpoint, so that the file stays as it was found.
      Disconnect();
      damage_ = damage.what();
      TryToWrite(only_pending_usage, now);
    }
    failure_.clear();
    fault_list_->AddActive(*record_);
  } catch (const sqlite::Error& error) {
    Fail(error, /*from_sqlite=*/true);
  } catch (const LockedOut& error) {
    was_locked_out_ = true;
    Fail(error, /*from_sqlite=*/false);
  } catch (const std::exception& error) {
    Fail(error, /*from_sqlite=*/false);
  }
}

void Writer::TryToWrite(bool only_pending_usage, Moment now) {
  if (database_ && database_->HasMoved()) {
    log::Warning("{} was removed or replaced; opening the store anew", path_);
    removed_ = Disconnect();
    fault_list_.reset();
  }
  KeepLock();
  if (database_) RequireSameMainFile();
  // Most writes are of that kind, and are kept cheap.
  if (database_ && only_pending_usage && !verify_) {
    ReplacePendingUsage(*database_, usage_->batch, stored_totals_);
    UpdateProgress(usage_->batch, /*is_pending=*/true, *progress_);
    usage_.reset();
    return NoteProgress(/*committed=*/false);
  }
  if (!database_) Open(now.wall);
  if (std::exchange(verify_, false)) RequireIntact(*database_);
  Commit(now.wall);
  trimmer_.Trim(*database_, path_, now);
}

void Writer::Fail(const std::exception& error, bool from_sqlite) {
  CloseDatabase();
  if (fault_list_) fault_list_->AddActive(*record_);
  // SQLite's words for one full disk vary with the step that meets it.
  if (failure_.empty() || !failure_is_from_sqlite_ || !from_sqlite)
    failure_ = Printable(path_.empty() ? error.what() : path_ + ": " + error.what(), 1000);
  failure_is_from_sqlite_ = from_sqlite;
  throw std::runtime_error(failure_);
}

void Writer::KeepLock() {
  if (was_displaced_) throw std::runtime_error(std::string(kStoreWasReplaced));
  // A directory that is gone is chosen, and made, again.
  if (directory_.empty() || access(directory_.c_str(), F_OK) != 0) {
    lock_.reset();
    path_.clear();
    directory_ = DirectoryForWriting(options_.directory);
    path_ = DatabaseIn(directory_);
  }
  try {
    if (lock_) {
      lock_->Renew();
    } else {
      lock_.emplace(directory_);
    }
  } catch (const LockedOut&) {
    if (on_open_) throw;
    // The other one is billing now, so what this one has must never be added.
    was_displaced_ = true;
    Disconnect();
    fault_list_.reset();
    lock_.reset();
    throw std::runtime_error(std::string(kStoreWasReplaced));
  }
}

void Writer::Open(WallTime now) {
  FinishInterruptedReplacement();
  // Reading comes first. It finds a newer schema before anything is touched, and it brings back
  // the stored faults even if nothing can be written.
  if (on_open_) {
    Recall(now);
    FinishInterruptedReplacement();
  }
  if (IdOf(path_) != file_id_) {
    // Writing to that one would erase its faults and drains.
    if (SizeOf(path_) > 0) {
      fault_list_.reset();
      throw std::runtime_error(std::string(kStoreWasReplaced));
    }
    PutBackRemovedDatabase();
  }
  if (!fault_list_) fault_list_.emplace(path_);
  if (!damage_.empty()) SalvageDatabase(now);
  RequireSameMainFile();
  Connect();
  if (options_.is_private) CloseToOthers(path_);
  stored_totals_ = SelectStoredUsage(*database_).totals;
  StartRecord(now);
  // Before anything is billed to a later record.
  database_->Execute("BEGIN");
  FillMonths(*database_, TakeRecordsWithoutTotals(*database_), options_.calendar, now);
  database_->Execute("COMMIT");
  for (const char* suffix : kDraftSuffixes) unlink((path_ + suffix).c_str());
  RemoveDraftFor(path_);  // A restore that was killed leaves one, with names in it.
  removed_.reset();
  if (progress_) progress_->pending_ms = 0;
  NoteProgress(/*committed=*/true);
}

void Writer::Connect() {
  const std::lock_guard no_readers(state_->mutex);
  OpenAtRest(path_);
  // SQLite would open such a file for reading, and give its mode to a new -wal and -shm.
  if (access(path_.c_str(), W_OK) != 0 && errno != ENOENT) {
    throw sqlite::Error(fmt::format("readonly database ({})", ErrorText(errno)));
  }
  sqlite::Connection database(path_, "mode=rwc");
  file_id_ = IdOf(path_);
  try {
    PrepareForWriting(database);
    // Finds a -wal or -shm file that may not be written, before there is a fault to store.
    database.Execute("BEGIN IMMEDIATE; COMMIT");
  } catch (const sqlite::Damaged&) {
    throw;
  } catch (const sqlite::Error&) {
    database.CheckpointOnClose();
    throw;
  }
  database_ = std::move(database);
  state_->has_connection = true;
}

std::optional<sqlite::Connection> Writer::Disconnect() {
  if (!database_) return std::nullopt;
  const std::lock_guard no_readers(state_->mutex);
  state_->has_connection = false;
  return std::exchange(database_, std::nullopt);
}

void Writer::CloseDatabase() {
  if (!database_) return;
  const std::lock_guard no_readers(state_->mutex);
  state_->has_connection = false;
  database_->CheckpointOnClose();
  database_.reset();
}

void Writer::Erase(const std::string& user) {
  if (!database_) throw std::runtime_error("another erasure has just failed; try again");
  try {
    if (!user.empty()) {
      BlankUser(*database_, user);
      std::erase_if(stored_totals_, [&](const auto& entry) { return entry.first.user == user; });
    }
    RewritePages(*database_);
    const std::lock_guard no_readers(state_->mutex);
    EmptyLog(*database_);
  } catch (const sqlite::Error& error) {
    CloseDatabase();
    throw std::runtime_error(fmt::format("cannot rewrite {}: {}", path_, error.what()));
  }
}

void Writer::Close() {
  CloseDatabase();
  fault_list_.reset();
  lock_.reset();
}

// Also adds what an earlier run left pending, which belongs to the record before.
void Writer::StartRecord(WallTime now) {
  sqlite::Connection& database = *database_;
  if (!next_record_ && SelectRecordIds(database).empty())
    next_record_ = progress_ ? RecordCause::kRemoved : RecordCause::kNewStore;
  if (!recovered_ && !next_record_ && !RecordAwaitsDaemon(database)) return;

  has_begun_record_ |= next_record_ || RecordAwaitsDaemon(database);
  const WallTime start = next_record_start_.value_or(now);
  database.Execute("BEGIN IMMEDIATE");
  if (recovered_) AddBatch(database, first_batch_id_, *recovered_, stored_totals_);
  if (next_record_ == RecordCause::kNewStore || next_record_ == RecordCause::kUpgrade) {
    BeginRecord(database, *next_record_, start);
  } else if (next_record_) {
    const WallTime end = EndOfUsage(database);
    PrepareRecord(database, *next_record_, end == WallTime() ? progress_->since : end);
  }
  StartPreparedRecord(database, EndOfLoss(start, progress_),
                      std::max(CountBilledGpus(database), progress_ ? progress_->gpus : 0));
  CountCommit(database);
  database.Execute("COMMIT");

  if (recovered_) stored_totals_ = std::exchange(recovered_, {})->totals;
  next_record_.reset();
  next_record_start_.reset();
}

bool Writer::HasOnlyNewGpus() const {
  const std::vector<std::string> uuids = UuidsIn(*record_);
  return !uuids.empty() && !record_gpus_.empty() &&
         std::ranges::find_first_of(uuids, record_gpus_) == uuids.end();
}

void Writer::Commit(WallTime now) {
  // Comparing with the file, not with a copy, finds damage while there is still a record to write
  // again. The next start would have none.
  database_->ForgetCachedPages();
  const bool record_differs = SelectRecord(*database_) != *record_;
  if (!record_differs && events_.empty() && !usage_) return;

  if (!first_event_id_) first_event_id_ = NextEventId(*database_);
  const bool is_new_machine = record_differs && HasOnlyNewGpus();
  // A store that has never seen a GPU may have come in a disk image, which other nodes have too.
  const bool has_first_gpus = record_differs && !has_begun_record_ && !UuidsIn(*record_).empty() &&
                              CountBilledGpus(*database_) == 0;
  database_->Execute("BEGIN IMMEDIATE");
  if (is_new_machine || has_first_gpus)
    BeginRecord(*database_, is_new_machine ? RecordCause::kNewMachine : RecordCause::kNewStore,
                now);
  if (record_differs) ReplaceRecord(*database_, *record_);
  InsertEvents(*database_, *first_event_id_, events_);
  if (usage_ && usage_->pending) ReplacePendingUsage(*database_, usage_->batch, stored_totals_);
  if (usage_ && !usage_->pending) AddBatch(*database_, batch_id_, usage_->batch, stored_totals_);
  CountCommit(*database_);
  database_->Execute("COMMIT");

  if (is_new_machine) record_gpus_.clear();
  if (usage_) UpdateProgress(usage_->batch, usage_->pending, *progress_);
  if (usage_ && !usage_->pending) stored_totals_ = std::move(usage_->batch.totals);
  usage_.reset();
  first_event_id_.reset();
  events_ = std::vector<Event>();
  NoteProgress(/*committed=*/true);
}

}  // namespace gputally
