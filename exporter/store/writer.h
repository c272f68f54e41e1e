#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/ledger.h"
#include "model/accounting/usage_record.h"
#include "model/health/event.h"
#include "model/health/health_record.h"
#include "model/host/record_id.h"
#include "store/directory.h"
#include "store/directory_lock.h"
#include "store/fault_list.h"
#include "store/progress.h"
#include "store/reader.h"
#include "store/salvage.h"
#include "store/sqlite.h"
#include "store/trimmer.h"

namespace gputally {

struct StoreOptions {
  std::string directory;  // If it cannot be written, $XDG_STATE_HOME/gputally is used.
  Duration retain{0};     // For both limits, 0 is none.
  uint64_t max_bytes = 0;
  std::string boot_id;      // The owners' counters of any other boot are not recalled.
  bool is_private = false;  // Whether to keep other users from reading the files.
  Calendar calendar{};
};

// What a starting daemon finds.
struct StoreContents {
  HealthRecord health;
  StoredUsage usage;
  Ledger::Books owner_counters;
  std::vector<Event> fault_events;  // Those with which the active faults began.
  std::string directory;            // The one in use, which this daemon has now locked.
  std::string other_record;         // Why faults may be stored elsewhere; usually empty.
  std::string boot_id;              // Of this boot, as in StoreOptions.
  // Whether a new record begins, as after a restore. No time from before now is then billed.
  bool new_record = false;
  bool taken_over = false;  // From another daemon, which has been billing while this one waited.
  std::optional<UsageBatch> recovered;  // What an earlier run left pending; `usage` includes it.
};

// How a failure ends when the database is no longer the one that was read, as after a mount.
inline constexpr std::string_view kStoreWasReplaced =
    "another database has taken its place; restart gputally to read it";

struct UsageWrite {
  UsageBatch batch;
  // A pending batch replaces the pending one before it, so it must repeat all that was in that. Any
  // other is added to the tables, and the next starts empty.
  bool pending = false;
};

struct StoreChanges {
  std::optional<HealthRecord> record;  // Replaces the stored one.
  std::vector<Event> events;
  std::optional<UsageWrite> usage;  // Give one only once the one before has been written.
  bool check = false;               // Whether to check and trim the database in any case.
  bool verify = false;              // Whether to read every page, since a reader has met damage.
};

// The daemon's use of the database: it opens it, writes it, keeps it within its limits, and
// recovers from each failure. It blocks on the disk, and is not thread-safe.
class Writer {
 public:
  // `on_open` gets what was stored, once, when the database has first been locked and read.
  // `on_record` then gets the current record's id, and each change of it.
  Writer(StoreOptions options, std::function<void(StoreContents)> on_open,
         std::function<void(RecordId)> on_record = {});

  // Opens the database if need be, writes the changes in one transaction, and drops what is too old
  // or too much. If it cannot, it keeps the changes for the next call and throws
  // std::runtime_error, in the same words for as long as the failure lasts.
  void Write(StoreChanges changes, Moment now);
  // After a Write that has succeeded: blanks the user, unless that is empty, and leaves in the
  // files no remnant of any name that has gone. Throws std::runtime_error, and does not try again.
  void Erase(const std::string& user);

  // Leaves the database as one file, and unlocks the directory.
  void Close();

  // These two are thread-safe. The first batch that it is given has the id after this one.
  int64_t first_batch_id() const { return first_batch_id_; }
  const std::shared_ptr<WriterState>& state() const { return state_; }

 private:
  void TryToWrite(bool only_pending_usage, Moment now);
  [[noreturn]] void Fail(const std::exception& error, bool from_sqlite);
  void KeepLock();
  void Open(WallTime now);
  void Connect();
  std::optional<sqlite::Connection> Disconnect();
  void CloseDatabase();
  void StartRecord(WallTime now);
  void Commit(WallTime now);
  bool HasOnlyNewGpus() const;

  // In writer_recovery.cc.
  void Recall(WallTime now);
  void ReadInto(StoreContents& contents, std::optional<sqlite::Connection> stored, bool was_copied);
  void RequireSameMainFile();
  void NoteProgress(bool committed);
  SalvageOptions SalvageOptionsAt(WallTime now) const;
  void SalvageDatabase(WallTime now);
  void FinishInterruptedReplacement();
  void NoteReplacement();
  void PutBackRemovedDatabase();

  const StoreOptions options_;
  std::function<void(StoreContents)> on_open_;
  std::function<void(RecordId)> on_record_;
  Trimmer trimmer_;
  const std::shared_ptr<WriterState> state_ = std::make_shared<WriterState>();

  std::string directory_;
  std::string path_;
  std::optional<FileId> file_id_;  // Of the database that was read or made.
  std::optional<DirectoryLock> lock_;
  bool was_locked_out_ = false;
  bool was_displaced_ = false;  // By another daemon, after this one had read the store.
  std::optional<sqlite::Connection> database_;
  std::optional<sqlite::Connection> removed_;  // Still open, though its file has lost its name.
  std::optional<FaultList> fault_list_;  // Only while the directory is locked, and has been read.

  std::optional<Progress> progress_;
  std::filesystem::file_time_type main_file_changed_;  // When its progress was last read.
  std::optional<RecordCause> next_record_;             // Why one is to begin.
  std::optional<WallTime> next_record_start_;          // Set if `on_open` was told of one.
  bool has_begun_record_ = false;
  std::vector<std::string> record_gpus_;  // The UUIDs that the record was found with.
  RecordId announced_record_;             // What `on_record` last got.

  bool verify_ = false;
  std::string damage_;           // Empty unless the database awaits its salvage.
  std::string salvage_failure_;  // It stands until the next try.
  Time next_salvage_;

  std::optional<HealthRecord> record_;  // Kept once written, for a database that replaces this one.
  std::vector<Event> events_;
  // Set from the first attempt to write events_ until one succeeds. A commit that reports a failure
  // may have reached the disk all the same.
  std::optional<int64_t> first_event_id_;

  std::optional<UsageWrite> usage_;
  std::optional<UsageBatch> recovered_;  // What an earlier run left pending.
  const int64_t first_batch_id_;         // At random, so as not to be the last of an earlier run.
  int64_t batch_id_;
  UsageTotals stored_totals_;

  std::string failure_;
  bool failure_is_from_sqlite_ = false;
};

}  // namespace gputally
