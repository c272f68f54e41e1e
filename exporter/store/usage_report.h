#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/usage_record.h"
#include "store/sqlite.h"

namespace gputally {

inline constexpr size_t kMaxReportRows = 100'000;
// In place of the owner, for energy that was used while nobody held the GPU.
inline constexpr char kIdleOwner[] = "(idle)";
inline constexpr char kMigProfileKey[] = "mig_profile";

struct ReportQuery {
  Quarter since;
  Quarter until;  // The first that is left out.
  std::vector<std::string> keys;
  // For days and months: how far local time is ahead of UTC from each of these quarters on.
  std::map<Quarter, Quarters> offsets;
};

struct Report {
  struct Row {
    std::vector<std::string> values;  // Of the keys.
    Amounts amounts;
    int64_t jobs = 0;
  };

  // Those asked for, and then `mig_profile` if it takes that to keep instances from whole GPUs.
  std::vector<std::string> keys;
  std::vector<Row> rows;  // In the order of their values.
  // Of the period until now. With several GPUs, the first is their mean.
  double unobserved_seconds = 0;
  double dropped_seconds = 0;
};

// ReportQuery::offsets, for the time zone of this process.
std::map<Quarter, Quarters> LocalOffsetsBetween(Quarter since, Quarter until);

std::vector<std::string> ReportKeys();
// Throws UsageError for a key that is unknown or comes twice.
void CheckReportKeys(const std::vector<std::string>& keys);

// Throws UsageError as soon as it has more than kMaxReportRows. Its memory grows with those rows,
// and not with the period.
Report SelectReport(sqlite::Connection& database, const ReportQuery& query, WallTime now);

}  // namespace gputally
