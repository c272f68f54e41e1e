#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "store/sqlite.h"
#include "store/store.h"
#include "store/trimmer.h"
#include "store/usage_draft.h"

namespace gputally {

// The daemon's use of the database: it opens it, writes it, keeps it within its limits, and
// recovers from each failure. It blocks on the disk, and is not thread-safe.
class Writer {
 public:
  Writer(StoreOptions options, std::function<void(StoreContents)> on_open);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { Close(); }

  // Takes what the next Sync is to write.
  void Add(std::optional<HealthRecord> record, std::vector<Event> events);
  // Only while it has no other batch.
  void Add(UsageBatch batch, Durability durability);
  // Opens the database if need be, writes what was added, and drops what is too old or too much.
  // With `only_draft`, nothing else was added, so a sound database is left alone.
  void Sync(Moment now, bool only_draft);
  // Nothing while there is a failure.
  std::optional<std::vector<Event>> Events(const EventQuery& query);

  // Why the database is unusable, in the same words for as long as that lasts; else empty.
  const std::string& failure() const { return failure_; }
  size_t unwritten_events() const { return events_.size(); }
  bool has_unwritten_batch() const { return batch_.has_value(); }
  // Whether the latest batch was a draft that could not be written. That is not tried again.
  bool dropped_draft() const { return dropped_draft_; }

 private:
  bool Attempt(const std::function<void()>& action);
  void Fail(const std::exception& error, bool from_sqlite);
  void Open();
  void Close();
  void StartAfresh(const sqlite::Damaged& damage);
  void Recall(std::optional<sqlite::Connection>& stored);
  void CommitRecoveredDraft();
  void Write();
  void WriteDraft();

  const StoreOptions options_;
  std::function<void(StoreContents)> on_open_;
  Trimmer trimmer_;
  std::string directory_;
  std::string path_;
  UniqueFd lock_;
  bool was_locked_out_ = false;
  std::optional<sqlite::Connection> database_;

  std::optional<HealthRecord> record_;  // Kept once written, for a database that replaces this one.
  std::vector<Event> events_;
  // Set from the first attempt to write events_ until one succeeds. A commit that reports a failure
  // may have reached the disk all the same.
  std::optional<int64_t> first_event_id_;
  std::optional<UsageBatch> batch_;
  Durability durability_{};              // Of batch_.
  std::optional<UsageBatch> recovered_;  // An earlier run's draft, until it is committed.
  std::optional<DraftWriter> drafts_;
  bool dropped_draft_ = false;
  bool warned_of_drafts_ = false;
  const int64_t first_batch_id_;  // At random, so as not to be the last of an earlier run.
  int64_t batch_id_;
  int64_t stored_batch_id_ = 0;
  UsageTotals stored_totals_;

  std::string failure_;
  bool failure_is_from_sqlite_ = false;
};

}  // namespace gputally
