#pragma once

#include <array>
#include <optional>
#include <string>

#include "model/accounting/usage_record.h"
#include "store/sqlite.h"

// Pending usage is the batch that the tables are to get next, as far as it has grown. Adding a
// batch to the tables writes some 50 KB, so that is done only every few minutes. In between, the
// batch is stored at every interval as one row, which is usually one page.
namespace gputally {

// Release 0.2.0 kept it in two files, the drafts. This is what their names add to the database's.
inline constexpr std::array kDraftSuffixes = {"-draft0", "-draft1"};

// `stored` are the totals that the tables have.
void ReplacePendingUsage(sqlite::Connection& database, const UsageBatch& batch,
                         const UsageTotals& stored);

// From the row, or else from a draft beside the database; with all the totals. Throws sqlite::Error
// if a draft may not be read, since going on without it would lose its usage.
std::optional<UsageBatch> ReadPendingUsage(sqlite::Connection& database,
                                           const std::string& database_path);

// Makes `stored` what it will be once the tables have the batch.
void Include(const UsageBatch& pending, StoredUsage& stored);

}  // namespace gputally
