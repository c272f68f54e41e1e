#pragma once

#include <map>
#include <string>
#include <vector>

#include "record/report.h"
#include "store/sqlite.h"

namespace gputally {

inline constexpr size_t kMaxReportRows = 100'000;

// ReportQuery::offsets, for the time zone of this process.
std::map<Quarter, Quarters> LocalOffsetsBetween(Quarter since, Quarter until);

std::vector<std::string> ReportKeys();
// Throws UsageError for a key that is unknown or comes twice.
void CheckReportKeys(const std::vector<std::string>& keys,
                     const std::vector<std::string>& known = ReportKeys());

// Throws UsageError as soon as it has more than kMaxReportRows. Its memory grows with those rows,
// and not with the period.
Report SelectReport(sqlite::Connection& database, const ReportQuery& query, WallTime now);

}  // namespace gputally
