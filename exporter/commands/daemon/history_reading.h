#pragma once

#include <vector>

#include "overview/history.h"
#include "store/sqlite.h"

// From the store to what the page shows of it, in the daemon's time zone. Both block on the disk.
namespace gputally {

UsageSummary SummarizeUsage(sqlite::Connection& database, UsageChoice choice, WallTime now);

std::vector<RecentJob> SelectRecentJobs(sqlite::Connection& database);

}  // namespace gputally
