#include "commands/report_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "base/units.h"
#include "commands/table.h"
#include "store/usage_report.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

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

std::string CsvField(const std::string& value) {
  std::string text = Printable(value, 4096);
  // A spreadsheet would take these for the start of a formula, even after blanks.
  if (Trim(text).find_first_of("=+-@") == 0) text = fmt::format("'{}", text);
  if (text.find_first_of("\",;") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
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

}  // namespace

std::string ReportTable(const Json& report) {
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

std::string ReportCsv(const Json& report) {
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

}  // namespace gputally
