#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/usage_record.h"
#include "model/health/event.h"
#include "record/event_list.h"
#include "record/job_list.h"

// What the page shows of the store.
namespace gputally {

struct UsagePeriod {
  std::string_view name;  // In its address.
  std::string_view link;
  std::string_view title;
  std::chrono::days length;  // 0 for a calendar month.
  std::string_view step;     // The report's key for one bar of the chart.
  int months_ago = 0;
};

inline constexpr UsagePeriod kUsagePeriods[] = {
    {"day", "day", "in the last day", std::chrono::days(1), "hour"},
    {"week", "week", "in the last week", std::chrono::days(7), "day"},
    {"month", "30 days", "in the last 30 days", std::chrono::days(30), "day"},
    {"this-month", "this month", "this month", {}, "day"},
    {"last-month", "last month", "last month", {}, "day", 1}};
inline constexpr std::string_view kUsageKeys[] = {"user", "account", "namespace"};

// Each has a page of its own, which differs from the others only in its usage.
struct UsageChoice {
  size_t period = 1;  // Positions in the two tables.
  size_t key = 0;

  // Such as "usage-week-by-user". With ".csv" it is the table's.
  std::string Address() const {
    return std::string("usage-")
        .append(kUsagePeriods[period].name)
        .append("-by-")
        .append(kUsageKeys[key]);
  }
  auto operator<=>(const UsageChoice&) const = default;
};

struct UsageSummary {
  struct Row {
    std::string name;
    std::string mig_profile;
    Amounts amounts;
    int64_t jobs = 0;
  };
  struct Step {
    std::string time;  // "2026-12-25" or "2026-12-25 14:00".
    std::vector<Row> rows;
  };

  std::vector<Row> rows;
  std::vector<Step> steps;  // All of the period, in order.
  std::vector<std::string> caveats;
  WallTime made;
  std::string csv;
  std::string csv_name;
};

struct RecentJob {
  JobRecord job;
  std::vector<std::vector<std::string>>
      table;  // Its receipt's: the titles, and a row for each GPU.
  std::vector<std::string> findings;
  bool had_fault = false;
};

RecentJob RecentJobOf(const Receipt& receipt);

// What was found for an id or a user.
struct FoundJobs {
  std::string query;
  std::optional<RecentJob> receipt;
  JobList list;
};

struct History {
  UsageChoice choice;
  std::optional<UsageSummary> usage;
  std::vector<RecentJob> jobs;      // Newest first.
  std::vector<ListedEvent> events;  // Oldest first.
  std::string usage_failure;        // These two say why that part is missing or old.
  std::string jobs_failure;
  bool has_usage = true;  // False if the settings leave none to show, now or later.
};

}  // namespace gputally
