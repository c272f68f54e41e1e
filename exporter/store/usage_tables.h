#pragma once

#include <cstdint>
#include <optional>

#include "model/accounting/usage_record.h"
#include "store/sqlite.h"

// The daemon's writing of usage.
namespace gputally {

StoredUsage SelectStoredUsage(sqlite::Connection& database);

// The id of the batch that was added last.
int64_t LastBatch(sqlite::Connection& database);

// Adds the batch in the caller's transaction, unless it is the one with this `id` that was added
// last: a commit that reports a failure may have reached the disk all the same. `stored` are the
// totals that the database has.
void AddBatch(sqlite::Connection& database, int64_t id, const UsageBatch& batch,
              const UsageTotals& stored);

// Nothing if no usage is stored.
std::optional<Quarter> OldestQuarter(sqlite::Connection& database);

// Deletes the usage before then, and the jobs that had ended, in one transaction of its own.
void DropUsageBefore(sqlite::Connection& database, Quarter before);

}  // namespace gputally
