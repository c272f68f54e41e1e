// gputally report.

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <chrono>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "commands/table.h"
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

struct Column {
  const char* key;  // In the JSON.
  const char* csv_title;
  const char* title;
  double unit;
};

constexpr Column kColumns[] = {{"held_seconds", "held_hours", "HELD h", 3600},
                               {"busy_seconds", "busy_hours", "BUSY h", 3600},
                               {"idle_seconds", "idle_hours", "IDLE h", 3600},
                               {"energy_joules", "energy_kwh", "kWh", 3.6e6}};

// The daemon may be in another zone, so it is told of each change in this one.
std::map<Quarter, Quarters> OffsetsBetween(Quarter since, Quarter until) {
  const auto offset_at = [](Quarter quarter) { return floor<Quarters>(LocalOffsetAt(quarter)); };
  std::map<Quarter, Quarters> offsets = {{since, offset_at(since)}};
  for (Quarter day = since; day < until; day += kDay) {
    const Quarters before = offsets.rbegin()->second;
    if (offset_at(day + kDay) == before) continue;
    Quarter change = day;
    while (offset_at(change) == before) change += Quarters(1);
    offsets[change] = offset_at(day + kDay);
  }
  return offsets;
}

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
  query.offsets = OffsetsBetween(query.since, std::min(query.until, floor<Quarters>(now) + kDay));
  return query;
}

// What a reader must know before billing from it.
std::vector<std::string> CaveatsOf(const Json& report, double period) {
  std::vector<std::string> caveats;
  const auto add = [&](const char* key, const char* what) {
    const double seconds = report.at(key);
    if (seconds < 1) return;
    caveats.push_back(fmt::format("{} of the period ({:.1f}%) {}.", FormatAge(seconds),
                                  100 * seconds / period, what));
  };
  add("unobserved_seconds", "went unobserved");
  add("dropped_seconds", "has been dropped, for state.retain or state.max_size");
  if (report.at("current") == false)
    caveats.emplace_back("The latest usage is missing: the disk has not taken it yet.");
  return caveats;
}

std::string CsvField(const std::string& value) {
  std::string text = Printable(value, 4096);
  // A spreadsheet would take these for the start of a formula, even after blanks.
  if (Trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of("\",;") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string AsCsv(const Json& report) {
  const std::vector<std::string> keys = report.at("keys");
  std::string text = Join(keys, ",");
  for (const Column& column : kColumns) text += fmt::format(",{}", column.csv_title);
  text += ",jobs\n";
  for (const Json& row : report.at("rows")) {
    for (const std::string& key : keys) text += CsvField(row.at(key)) + ',';
    for (const Column& column : kColumns) {
      const Json& value = row.at(column.key);
      text += value.is_null() ? "," : fmt::format("{:.6f},", value.get<double>() / column.unit);
    }
    text += row.at("jobs").dump() + '\n';
  }
  return text;
}

Row TableRow(const std::vector<std::string>& keys, const Json& row) {
  Row cells;
  for (const std::string& key : keys) {
    const std::string value = Printable(row.value(key, ""), 128);
    cells.push_back({value.empty() && row.contains(key) ? "-" : value});
  }
  for (const Column& column : kColumns) {
    const Json& value = row.at(column.key);
    cells.push_back(
        {.text = value.is_null() ? "-" : fmt::format("{:.2f}", value.get<double>() / column.unit),
         .right = true});
  }
  cells.push_back({.text = row.contains("jobs") ? row.at("jobs").dump() : "", .right = true});
  return cells;
}

std::string AsTable(const Json& report) {
  if (report.at("rows").empty()) return "No usage.\n";
  const std::vector<std::string> keys = report.at("keys");
  std::vector<Row> rows(1);
  for (std::string title : keys) {
    std::ranges::transform(title, title.begin(), [](char c) { return std::toupper(c); });
    rows.front().push_back({title, Colour::kBold});
  }
  for (const Column& column : kColumns) rows.front().push_back({column.title, Colour::kBold, true});
  rows.front().push_back({"JOBS", Colour::kBold, true});

  // A job can be in several rows, so jobs have no total.
  Json total = {{keys.front(), "total"}};
  for (const Column& column : kColumns) total[column.key] = 0.0;
  for (const Json& row : report.at("rows")) {
    rows.push_back(TableRow(keys, row));
    if (!row.value(kMigProfileKey, "").empty()) {
      total[keys.front()] = "total without MIG";
      continue;
    }
    for (const Column& column : kColumns) {
      total[column.key] = total[column.key].get<double>() + row.at(column.key).get<double>();
    }
  }
  rows.push_back(TableRow(keys, total));
  return Table(rows);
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
                    AsTable(report),
                    caveats.empty() ? "All of the period was observed." : Join(caveats, "\n")));
  }
  Print(options.format == "csv" ? AsCsv(report) : report.at("rows").dump(2, ' ', true) + '\n');
  for (const std::string& caveat : caveats) Say(caveat);
}

}  // namespace gputally
