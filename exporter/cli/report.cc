// gputally report.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "base/dates.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cluster/month_bill.h"
#include "loop/now.h"
#include "record/report_shape.h"
#include "sources/host/host.h"
#include "store/usage_report.h"
#include "supervisor/options.h"

namespace gputally {
namespace {

using std::chrono::floor;

constexpr Quarters kDay = std::chrono::days(1);
constexpr Quarter kNever = std::chrono::sys_days(std::chrono::year(6000) / 1 / 1);

ReportQuery PeriodOf(const ReportOptions& options, WallTime now) {
  const bool ends = !options.period.until.empty();
  const WallTime until = ends ? TimeOption("--until", options.period.until, now) : now;
  const WallTime since = options.period.since.empty()
                             ? std::max<WallTime>(WallTime(), until - 7 * kDay)
                             : TimeOption("--since", options.period.since, now);
  if (since > until || (ends && since == until)) {
    throw UsageError(fmt::format("the period is empty: --since is {}, and {} is {}{}",
                                 FormatLocalTime(since), ends ? "--until" : "now",
                                 FormatLocalTime(until),
                                 ends ? "; a date means the start of that day" : ""));
  }
  // Both ends round down, so periods that meet count no quarter twice. With no end given, what was
  // dated ahead before the clock was set back counts too.
  return {floor<Quarters>(since), ends ? floor<Quarters>(until) : kNever};
}

ReportShape ShapeOf(const ReportOptions& options) {
  ReportShape shape{.account = options.account,
                    .sort = options.sort.empty() && options.top > 0 ? "held" : options.sort};
  if (options.user) shape.user = UserNamed(*options.user);
  for (const std::string& list : options.by) {
    for (const std::string_view key : Split(list, ", ")) shape.keys.emplace_back(key);
  }
  if (options.by.empty()) shape.keys = {"user"};
  if (shape.keys.empty()) throw UsageError("--by needs some of " + Join(CommandReportKeys(), ", "));
  CheckReportKeys(shape.keys, CommandReportKeys());
  return shape;
}

// What the command has found, before it is cut and printed.
struct FoundReport {
  FromNodes<Report> parts;
  Interval period;
  std::vector<std::string> caveats;
  bool lacks_usage = false;  // Of one node's report.
};

FoundReport FindReport(const Scope& scope, const ReportOptions& options, const ReportShape& shape) {
  const Settings& settings = scope.node.settings;
  if (!options.period.month.empty() || std::ranges::count(shape.keys, "month") > 0)
    UseTimeZone(settings.billing.time_zone);
  const WallTime now = WallNow();
  ReportQuery query;
  if (options.period.month.empty()) {
    query = PeriodOf(options, now);
  } else {
    const Calendar calendar = CalendarFor(settings);
    const Month month = MonthIn(options.period.month, calendar, now);
    const QueryApi* prometheus = scope.cluster ? scope.cluster->prometheus() : nullptr;
    if (prometheus != nullptr && MonthTotalsHave(shape.keys) && shape.sort != "jobs") {
      MonthBill bill =
          AskForMonth(*prometheus, month, shape.KeysToAsk(), calendar, now, scope.cluster->lacks());
      return {{{"Prometheus", std::move(bill.report)}},
              {bill.period.from, std::min(bill.period.to, now)}};
    }
    query = {floor<Quarters>(calendar.StartOf(month)), floor<Quarters>(calendar.EndOf(month))};
  }
  query.keys = shape.KeysToAsk();
  query.offsets =
      LocalOffsetsBetween(query.since, std::min(query.until, floor<Quarters>(now) + kDay));

  FoundReport found{.period = {query.since, std::min<WallTime>(query.until, now)}};
  if (scope.cluster) {
    found.parts = scope.cluster->Find(query);
  } else {
    found.parts = {{HostName(), FindInRecord(scope.node, query)}};
    const Report& report = found.parts.front().value;
    found.caveats = CaveatsOf(report, Seconds(found.period.to - found.period.from));
    found.lacks_usage = report.missing_seconds > 0 || report.dropped_seconds > 0 || !report.current;
  }
  if (query.since == query.until)
    found.caveats.emplace_back(
        "The period is empty: both ends round down to the same quarter of an hour.");
  return found;
}

}  // namespace

std::vector<std::string> CommandReportKeys() {
  std::vector<std::string> keys = ReportKeys();
  keys.emplace_back(kNodeKey);
  return keys;
}

int PrintReport(const Scope& scope, const ReportOptions& options) {
  const ReportShape shape = ShapeOf(options);
  auto [parts, period, caveats, lacks_usage] = FindReport(scope, options, shape);
  Report report = MergeReports(parts, shape);
  if (caveats.empty() && !scope.cluster && options.format == "table")
    caveats = {"All of the period was observed."};
  if (options.top > 0 && report.rows.size() > options.top) {
    caveats.insert(caveats.begin(), fmt::format("These are the first {} of {} rows.", options.top,
                                                report.rows.size()));
    report.rows.resize(options.top);
  }
  if (options.format == "table") {
    Print(fmt::format("From {} until {}\n\n{}{}", FormatRfc3339(period.from),
                      FormatRfc3339(period.to), ReportTable(report, isatty(STDOUT_FILENO) != 0),
                      caveats.empty() ? "" : fmt::format("\n{}\n", Join(caveats, "\n"))));
  } else {
    Print(options.format == "csv" ? ReportCsv(report, period) : ReportRowsJson(report));
    for (const std::string& caveat : caveats) Say(caveat);
  }
  // Only --month makes a bill of one node's report.
  return lacks_usage && !options.period.month.empty() ? kIncompleteStatus : scope.Conclude();
}

}  // namespace gputally
