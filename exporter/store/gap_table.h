#pragma once

#include <vector>

#include "model/accounting/gap.h"
#include "store/sqlite.h"

namespace gputally {

// Adds it in the caller's transaction.
void AddGap(sqlite::Connection& database, const Gap& gap);

// Those that overlap the period, oldest first. The database must have the current schema.
std::vector<Gap> SelectGaps(sqlite::Connection& database, Interval period);

}  // namespace gputally
