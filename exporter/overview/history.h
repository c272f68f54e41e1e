#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/accounting/usage_record.h"
#include "model/devices/event.h"

// What the page shows of the store.
namespace gputally {

struct UsagePeriod {
  std::string_view name;
  std::chrono::days length;
  std::string_view step;  // The report's key for one bar of the chart.
};

inline constexpr UsagePeriod kUsagePeriods[] = {{"day", std::chrono::days(1), "hour"},
                                                {"week", std::chrono::days(7), "day"},
                                                {"month", std::chrono::days(30), "day"}};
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
};

struct RecentJob {
  JobRecord job;
  std::vector<std::vector<std::string>>
      table;  // Its receipt's: the titles, and a row for each GPU.
  std::vector<std::string> findings;
};

struct History {
  UsageChoice choice;
  std::optional<UsageSummary> usage;
  std::vector<RecentJob> jobs;  // Newest first.
  std::vector<Event> events;    // Oldest first.
  std::string usage_failure;    // These two say why that part is missing or old.
  std::string jobs_failure;
};

}  // namespace gputally
