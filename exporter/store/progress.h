#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/accounting/usage_record.h"
#include "store/sqlite.h"

namespace gputally {

// How far the database has got. It is kept in a file of its own, which is written after each commit
// and so is never ahead of the database. A database that is behind it is an older copy.
struct Progress {
  std::string record;  // The current one's id.
  int64_t commits = 0;
  int64_t pending_ms = 0;    // The time that the pending usage covers.
  int64_t checkpointed = 0;  // The commits that the main file has without its write-ahead log.
  // These three bound what is lacking if the whole database is lost.
  WallTime since;
  WallTime until;  // The date of the last bill, which the wall clock may be behind.
  int gpus = 0;

  bool operator==(const Progress&) const = default;
};

// Sets what the tables tell.
void UpdateProgress(sqlite::Connection& database, Progress& progress);
// Sets what a batch tells that has just been written.
void UpdateProgress(const UsageBatch& batch, bool is_pending, Progress& progress);
// When a loss that is found now ends.
WallTime EndOfLoss(WallTime now, const std::optional<Progress>& known);
// Whether the database, with its pending usage, lacks what `known` says was written.
bool IsBehind(sqlite::Connection& database, const std::optional<UsageBatch>& pending,
              const Progress& known);

// Opens the database at `path` without its write-ahead log. It disturbs no other connection.
sqlite::Connection OpenMainFile(const std::string& path);
// Nothing if the main file cannot be read by itself, as in the middle of a checkpoint.
std::optional<int64_t> CheckpointedCommits(const std::string& path);

struct StoredProgress {
  Progress progress;
  bool was_copied = false;  // Whether this is not the very file that a daemon wrote.
};

// Nothing if the directory's file is missing or torn.
std::optional<StoredProgress> ReadProgress(const std::string& directory);
// Does not sync. A failure is ignored, since a file that is outdated claims nothing false.
void WriteProgress(const std::string& directory, const Progress& progress);

}  // namespace gputally
