#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/mapped_file.h"
#include "model/accounting/usage_record.h"
#include "store/sqlite.h"

// A draft is the batch that the database is to get next, as far as it has grown. A commit costs the
// disk some 50 KB, so commits are minutes apart, and in between the draft is what outlives a crash.
namespace gputally {

// What the files' names add to the database's.
inline constexpr std::array kDraftSuffixes = {"-draft0", "-draft1"};

// Writes drafts to two files beside the database. One has the draft that was synced last, and is
// left alone while the other is overwritten. Not thread-safe.
class DraftWriter {
 public:
  explicit DraftWriter(const std::string& database_path);

  // `after` is the id of the database's last batch, and `stored` are its totals. The next commit
  // changes that id, and so voids the draft. Returns false with errno set.
  bool Write(const UsageBatch& batch, int64_t after, const UsageTotals& stored, bool sync);

 private:
  std::array<MappedFile, 2> files_;
  size_t unsynced_ = 0;  // Which of them is being overwritten.
  int64_t sequence_ = 0;
};

// The latest whole draft that the database has not got, with all the totals. It is synced first.
// Throws sqlite::Error if one may not be read: going on without it would lose its usage.
std::optional<UsageBatch> ReadDraft(sqlite::Connection& database, const std::string& database_path);

// What `stored` will be once the database has the draft.
void Include(const UsageBatch& draft, StoredUsage& stored);

}  // namespace gputally
