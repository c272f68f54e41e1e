#include "store/progress.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "base/gzip.h"
#include "store/directory.h"
#include "store/record_table.h"

namespace gputally {
namespace {

// Tells a file from its copies. The inode alone would not do, since its number is used again.
std::string BirthOf(const std::string& path) {
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &status) != 0) return "";
  if ((status.stx_mask & STATX_BTIME) == 0) return std::to_string(status.stx_ino);
  return fmt::format("{} {}.{:09}", status.stx_ino, status.stx_btime.tv_sec,
                     status.stx_btime.tv_nsec);
}

int64_t PendingMilliseconds(const UsageBatch& pending) {
  double seconds = 0;
  for (const auto& [place, time] : pending.gpu_times) seconds += time.watched;
  return std::llround(1000 * seconds);
}

}  // namespace

void UpdateProgress(sqlite::Connection& database, Progress& progress) {
  const std::vector<RecordId> records = SelectRecordIds(database);
  if (records.empty()) throw sqlite::Damaged("it lists no record");
  progress.record = records.back().id;
  progress.commits = CountedCommits(database);
  progress.since = std::ranges::min(records, {}, &RecordId::start).start;
  progress.gpus = CountBilledGpus(database);
}

void UpdateProgress(const UsageBatch& batch, bool is_pending, Progress& progress) {
  progress.pending_ms = is_pending ? PendingMilliseconds(batch) : 0;
  if (batch.last_bill) progress.until = batch.last_bill->end.wall;
}

WallTime EndOfLoss(WallTime now, const std::optional<Progress>& known) {
  // A bill that is dated far ahead of a plausible clock was dated by a wrong one.
  if (!known || (now >= kEarliestPlausible && known->until - now > std::chrono::days(30)))
    return now;
  return std::max(now, known->until);
}

bool IsBehind(sqlite::Connection& database, const std::optional<UsageBatch>& pending,
              const Progress& known) {
  return std::ranges::count(SelectRecordIds(database), known.record, &RecordId::id) == 0 ||
         std::pair<int64_t, int64_t>(CountedCommits(database),
                                     pending ? PendingMilliseconds(*pending) : 0) <
             std::pair(known.commits, known.pending_ms);
}

sqlite::Connection OpenMainFile(const std::string& path) { return {path, "mode=ro&immutable=1"}; }

std::optional<int64_t> CheckpointedCommits(const std::string& path) {
  try {
    sqlite::Connection main_file = OpenMainFile(path);
    return CountedCommits(main_file);
  } catch (const sqlite::Error&) {
    return std::nullopt;
  }
}

std::optional<StoredProgress> ReadProgress(const std::string& directory) {
  const std::string path = ProgressFileIn(directory);
  try {
    const auto json = nlohmann::ordered_json::parse(ReadGzipFile(path).value_or(""));
    const auto time = [&](const char* key) {
      return WallTime(Duration(json.at(key).get<int64_t>()));
    };
    return StoredProgress{
        {json.at("record"), json.at("commits"), json.at("pending_ms"), json.at("checkpointed"),
         time("since_unix_us"), time("until_unix_us"), json.at("gpus")},
        json.at("birth") != BirthOf(path)};
  } catch (const nlohmann::ordered_json::exception&) {
    return std::nullopt;
  }
}

void WriteProgress(const std::string& directory, const Progress& progress) {
  const std::string path = ProgressFileIn(directory);
  const nlohmann::ordered_json json = {{"record", progress.record},
                                       {"commits", progress.commits},
                                       {"pending_ms", progress.pending_ms},
                                       {"checkpointed", progress.checkpointed},
                                       {"since_unix_us", progress.since.time_since_epoch().count()},
                                       {"until_unix_us", progress.until.time_since_epoch().count()},
                                       {"gpus", progress.gpus},
                                       {"birth", BirthOf(path)}};
  // The lock makes the file.
  if (!IdOf(path)) return;
  OverwriteGzipFile(
      path, json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace), 0600);
}

}  // namespace gputally
