#include "commands/daemon/history_reading.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/dates.h"
#include "commands/receipt_text.h"
#include "commands/report_text.h"
#include "control/usage_json.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kRecentJobs = 12;

// Of a report that was asked for so many keys, the owner's first.
UsageSummary::Row RowOf(const Report::Row& row, size_t keys) {
  return {row.values.front(), row.values.size() > keys ? row.values.back() : "", row.amounts,
          row.jobs};
}

}  // namespace

UsageSummary SummarizeUsage(sqlite::Connection& database, UsageChoice choice, WallTime now) {
  const UsagePeriod& period = kUsagePeriods[choice.period];
  ReportQuery query{std::chrono::floor<Quarters>(now - period.length),
                    std::chrono::ceil<Quarters>(now),
                    {std::string(kUsageKeys[choice.key])}};
  query.offsets = LocalOffsetsBetween(query.since, query.until);
  const Report totals = SelectReport(database, query, now);
  const Json json = Json::parse(ReportJson(totals, /*is_current=*/true));
  UsageSummary summary{
      .caveats = CaveatsOf(json, Seconds(now - query.since)), .made = now, .csv = ReportCsv(json)};
  for (const Report::Row& row : totals.rows) summary.rows.push_back(RowOf(row, 1));

  for (Quarter quarter = query.since; quarter < query.until; quarter += Quarters(1)) {
    const std::string local = FormatLocalTime(quarter);
    std::string time =
        period.step == "hour" ? local.substr(0, 13).append(":00") : local.substr(0, 10);
    if (summary.steps.empty() || summary.steps.back().time != time)
      summary.steps.push_back({std::move(time)});
  }
  query.keys.emplace_back(period.step);
  for (const Report::Row& row : SelectReport(database, query, now).rows) {
    const auto step = std::ranges::find(summary.steps, row.values[1], &UsageSummary::Step::time);
    if (step != summary.steps.end()) step->rows.push_back(RowOf(row, 2));
  }
  return summary;
}

std::vector<RecentJob> SelectRecentJobs(sqlite::Connection& database) {
  std::vector<RecentJob> jobs;
  for (const Receipt& receipt : SelectLatestReceipts(database, kRecentJobs)) {
    const Json json = ReceiptJson(receipt);
    jobs.push_back({receipt.job, ReceiptCells(json), FindingsIn(json)});
  }
  return jobs;
}

}  // namespace gputally
