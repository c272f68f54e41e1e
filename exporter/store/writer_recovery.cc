// How the Writer reads what it finds at a start, and mends a database that is damaged, older than
// it should be, or removed.

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <exception>
#include <filesystem>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "store/counter_json.h"
#include "store/pending_usage.h"
#include "store/record_table.h"
#include "store/replacement.h"
#include "store/tables.h"
#include "store/usage_tables.h"
#include "store/writer.h"

namespace gputally {
namespace {

// A salvage that fails after this long is not tried again for kSalvageRest times as long.
constexpr Duration kLongSalvage = std::chrono::seconds(5);
constexpr int kSalvageRest = 20;

// To find that out by trying would fill the disk at every try.
void RequireRoomForCopyOf(const std::string& path) {
  std::error_code unknown;
  const auto space = std::filesystem::space(std::filesystem::path(path).parent_path(), unknown);
  if (!unknown && space.capacity > 0 && space.available < SizeOf(path))
    throw std::runtime_error("the disk has no room for a second copy of it");
}

}  // namespace

void Writer::Recall(WallTime now) {
  file_id_ = IdOf(path_);
  StoreContents contents{.owner_counters = LoadCounters(directory_, options_.boot_id),
                         .directory = directory_,
                         .boot_id = options_.boot_id,
                         .taken_over = was_locked_out_};
  if (directory_ != options_.directory) contents.other_record = OtherRecordIn(options_.directory);
  const FaultList list(path_);
  const std::optional<StoredProgress> known = ReadProgress(directory_);
  progress_ = known ? std::optional(known->progress) : std::nullopt;
  const bool was_copied = known && known->was_copied;
  bool was_damaged = false;
  try {
    // An empty file is also what a crash leaves while the very first database is being made.
    const bool was_used = known || list.exists() || SizeOf(CounterFileIn(directory_)) > 0;
    if (was_used && file_id_ && SizeOf(path_) == 0) throw sqlite::Damaged("it is empty");
    ReadInto(contents, OpenAtRest(path_), was_copied);
  } catch (const sqlite::Damaged& damage) {
    was_damaged = true;
    damage_ = damage.what();
    std::optional<sqlite::Connection> salvaged;
    try {
      SalvageDatabase(now);
      salvaged = OpenAtRest(path_);
    } catch (const std::runtime_error&) {
      // The faults count even so. The caller tries again, and reports why it fails.
      SalvageOptions options = SalvageOptionsAt(now);
      options.without_history = true;
      Salvage(LatestDatabaseAt(path_), salvaged.emplace(sqlite::Connection::InMemory()), options);
    }
    ReadInto(contents, std::move(salvaged), was_copied);
  }
  if (contents.new_record) next_record_start_ = now;

  HealthRecord& health = contents.health;
  const std::string lacking = list.LossIn(health);
  if (!lacking.empty()) health.loss = lacking;
  if (!health.loss.empty() && (was_damaged || !lacking.empty())) {
    log::Error("{}; check the GPUs, then run `gputally clear-fault all`", health.loss);
    health.log_position.reset();  // The kernel log may still have the Xids.
    fault_list_.emplace(path_).AddActive(health);
  }
  if (!record_) record_ = health;
  std::exchange(on_open_, nullptr)(std::move(contents));
}

void Writer::ReadInto(StoreContents& contents, std::optional<sqlite::Connection> stored,
                      bool was_copied) {
  recovered_.reset();
  next_record_.reset();
  if (!stored) {
    next_record_ = progress_ ? RecordCause::kRemoved : RecordCause::kNewStore;
    contents.new_record = true;
    if (progress_) progress_->checkpointed = 0;
    return;
  }
  contents.health = SelectRecord(*stored);
  contents.usage = SelectStoredUsage(*stored);
  contents.recovered = recovered_ = ReadPendingUsage(*stored, path_);
  if (recovered_) Include(*recovered_, contents.usage);
  contents.fault_events = SelectFaultEvents(*stored, contents.health);

  const bool is_prepared = RecordAwaitsDaemon(*stored);
  if (!is_prepared && progress_ && IsBehind(*stored, recovered_, *progress_)) {
    next_record_ = RecordCause::kOlderCopy;
  } else if (!is_prepared && was_copied) {
    next_record_ = RecordCause::kCopied;
  } else if (SelectRecordIds(*stored).empty()) {
    next_record_ =
        recovered_ || OldestQuarter(*stored) ? RecordCause::kUpgrade : RecordCause::kNewStore;
  }
  contents.new_record = is_prepared || (next_record_ && next_record_ != RecordCause::kUpgrade);
  if (!damage_.empty()) return;
  if (!is_prepared && SizeOf(path_ + "-wal") > 0) return RequireSameMainFile();
  if (progress_) progress_->checkpointed = 0;
}

// An older copy that is written over the main file leaves the newer one's write-ahead log in place,
// and SQLite reads the two as one.
void Writer::RequireSameMainFile() {
  std::error_code missing;
  const auto changed = std::filesystem::last_write_time(path_, missing);
  if (!progress_ || missing || changed == main_file_changed_) return;
  const int64_t checkpointed = CheckpointedCommits(path_).value_or(progress_->checkpointed);
  if (checkpointed < progress_->checkpointed)
    throw sqlite::Damaged("an older copy was written over it");
  progress_->checkpointed = checkpointed;
  main_file_changed_ = changed;
}

void Writer::NoteProgress(bool committed) {
  if (committed) {
    const std::string before = progress_ ? progress_->record : "";
    UpdateProgress(*database_, progress_ ? *progress_ : progress_.emplace(Progress()));
    const RecordId record = SelectRecordIds(*database_).back();
    if (record.id != before && MayLackUsage(record.cause)) {
      log::Warning("{}: {} Record {} begins, and reports name any time that is lacking.", path_,
                   TermOf(record.cause).meaning, record.id);
    }
    if (std::exchange(announced_record_, record) != record && on_record_) on_record_(record);
  }
  RequireSameMainFile();
  WriteProgress(directory_, *progress_);
}

SalvageOptions Writer::SalvageOptionsAt(WallTime now) const {
  return {.now = EndOfLoss(now, progress_),
          .known = progress_,
          .is_billing = !on_open_ && !next_record_start_};
}

void Writer::SalvageDatabase(WallTime now) {
  const Time start = Clock::now();
  if (start < next_salvage_) throw std::runtime_error(salvage_failure_);
  try {
    RequireRoomForCopyOf(path_);
    DraftDatabase draft(DraftPathFor(path_));
    const std::vector<std::string> tables = Salvage(path_, draft.database(), SalvageOptionsAt(now));
    const std::lock_guard no_readers(state_->mutex);
    const std::string aside = ReplaceDatabase(path_, draft, Replacing::kDamaged);
    log::Error("{} is damaged ({}); it is now {}, and a new one has all that could be read{}",
               path_, damage_, aside,
               tables.empty() ? "" : ", but lacks rows of " + Join(tables, ", "));
  } catch (const std::runtime_error& error) {
    const auto took = Clock::now() - start;
    if (took > kLongSalvage) next_salvage_ = Clock::now() + kSalvageRest * took;
    salvage_failure_ =
        fmt::format("it is damaged ({}), and cannot be salvaged: {}", damage_, error.what());
    throw std::runtime_error(salvage_failure_);
  }
  NoteReplacement();
}

void Writer::FinishInterruptedReplacement() {
  if (LatestDatabaseAt(path_) == path_) return;
  const std::lock_guard no_readers(state_->mutex);
  FinishReplacement(path_);
  NoteReplacement();
}

void Writer::NoteReplacement() {
  file_id_ = IdOf(path_);
  damage_.clear();
  verify_ = false;
  first_event_id_.reset();
  next_record_.reset();
  if (progress_) progress_->commits = progress_->pending_ms = progress_->checkpointed = 0;
}

// If it is no longer open, a new database starts, and all the time that it covered is a gap.
void Writer::PutBackRemovedDatabase() {
  first_event_id_.reset();
  damage_.clear();
  if (progress_) progress_->checkpointed = 0;
  try {
    if (removed_) {
      DraftDatabase draft(DraftPathFor(path_));
      draft.CopyFrom(*removed_);
      const std::lock_guard no_readers(state_->mutex);
      // They are the removed database's, and SQLite would read them as the new one's.
      for (const char* suffix : {"-wal", "-shm"}) unlink((path_ + suffix).c_str());
      draft.SaveAs(path_, /*overwrite=*/true);
    }
  } catch (const sqlite::Damaged& damage) {
    log::Warning("the removed database cannot be put back: {}", damage.what());
  }
  removed_.reset();
  file_id_ = IdOf(path_);
}

}  // namespace gputally
