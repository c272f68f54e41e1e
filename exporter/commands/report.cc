// gputally report.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "base/dates.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "commands/report_text.h"
#include "commands/usage_source.h"
#include "control/usage_json.h"
#include "control/usage_service.h"
#include "loop/now.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;
using std::chrono::floor;

constexpr Quarters kDay = std::chrono::days(1);
constexpr Quarter kNever = std::chrono::sys_days(std::chrono::year(6000) / 1 / 1);

WallTime TimeIn(const char* option, const std::string& text, WallTime now) {
  try {
    return std::max(WallTime(), ParseTime(text, now));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} {}", option, error.what()));
  }
}

ReportQuery QueryFor(const ReportOptions& options, WallTime now) {
  const bool ends = !options.until.empty();
  const WallTime until = ends ? TimeIn("--until", options.until, now) : now;
  const WallTime since = options.since.empty() ? std::max<WallTime>(WallTime(), until - 7 * kDay)
                                               : TimeIn("--since", options.since, now);
  if (since > until || (ends && since == until)) {
    throw UsageError(fmt::format("the period is empty: --since is {}, and {} is {}{}",
                                 FormatLocalTime(since), ends ? "--until" : "now",
                                 FormatLocalTime(until),
                                 ends ? "; a date means the start of that day" : ""));
  }
  // With no end given, what was dated ahead before the clock was set back counts too.
  ReportQuery query{floor<Quarters>(since), ends ? std::chrono::ceil<Quarters>(until) : kNever};
  for (const std::string& list : options.by) {
    for (const std::string_view key : Split(list, ", ")) query.keys.emplace_back(key);
  }
  if (options.by.empty()) query.keys = {"user"};
  if (query.keys.empty()) throw UsageError("--by needs some of " + Join(ReportKeys(), ", "));
  CheckReportKeys(query.keys);
  query.offsets =
      LocalOffsetsBetween(query.since, std::min(query.until, floor<Quarters>(now) + kDay));
  return query;
}

}  // namespace

void PrintReport(const Settings& settings, const ReportOptions& options) {
  const WallTime now = WallNow();
  const ReportQuery query = QueryFor(options, now);
  const Json report = AskOrRead(settings, RequestFor(query), [&](sqlite::Connection& database) {
    return Json::parse(ReportJson(SelectReport(database, query, now), /*is_current=*/true));
  });
  const WallTime end = std::min<WallTime>(query.until, now);
  const std::vector<std::string> caveats = CaveatsOf(report, Seconds(end - query.since));
  if (options.format == "table") {
    return Print(
        fmt::format("From {} until {}\n\n{}\n{}\n", FormatRfc3339(query.since), FormatRfc3339(end),
                    ReportTable(report),
                    caveats.empty() ? "All of the period was observed." : Join(caveats, "\n")));
  }
  Print(options.format == "csv" ? ReportCsv(report) : report.at("rows").dump(2, ' ', true) + '\n');
  for (const std::string& caveat : caveats) Say(caveat);
}

}  // namespace gputally
