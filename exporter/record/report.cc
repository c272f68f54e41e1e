#include "record/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <optional>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "model/accounting/gap.h"
#include "record/json.h"
#include "record/table.h"

namespace gputally {

static void Keys(JsonKeys& json, Report::Missing& gaps) {
  json("kind", gaps.kind);
  json("start_timestamp_seconds", gaps.from);
  json("end_timestamp_seconds", gaps.to);
  json("missing_seconds", gaps.seconds);
}

ReportUnits ReportUnits::For(const Amounts& greatest) {
  ReportUnits units;
  if (std::max(greatest.held, greatest.busy) < units.seconds) units = {"min", 60};
  if (greatest.joules < units.joules) units = {units.time, units.seconds, "Wh", 3600};
  return units;
}

double IdleSeconds(const Amounts& amounts) { return std::max(0.0, amounts.held - amounts.busy); }

std::string GpuTimeText(double seconds) {
  if (seconds < 60) return fmt::format("{:.0f} GPU-seconds", std::max(2.0, std::ceil(seconds)));
  if (seconds < 3600) return fmt::format("{:.1f} GPU-minutes", std::ceil(seconds / 6) / 10);
  return fmt::format("{:.2f} GPU-hours", std::ceil(seconds / 36) / 100);
}

namespace {

constexpr char kRowsKey[] = "rows";

struct Column {
  const char* csv_title;
  double unit;
};

constexpr Column kColumns[] = {
    {"held_hours", 3600}, {"busy_hours", 3600}, {"idle_hours", 3600}, {"energy_kwh", 3.6e6}};
using Figures = std::array<std::optional<double>, std::size(kColumns)>;

// A MIG instance has neither busy time nor energy of its own.
bool IsInstance(const Report& report, const Report::Row& row) {
  const auto key = std::ranges::find(report.keys, kMigProfileKey);
  return key != report.keys.end() && !row.values[key - report.keys.begin()].empty();
}

Figures FiguresOf(const Report& report, const Report::Row& row) {
  const Amounts& amounts = row.amounts;
  if (IsInstance(report, row)) return {amounts.held};
  return {amounts.held, amounts.busy, IdleSeconds(amounts), amounts.joules};
}

// All but the rows, which are many and so are encoded one at a time.
void HeadKeys(JsonKeys& json, Report& value) {
  GPUTALLY_MEMBER_KEYS(keys, unobserved_seconds, dropped_seconds, current)
  // A daemon of 0.2.0 sends neither.
  json.OnlyIf(true, "missing_seconds", value.missing_seconds);
  json.OnlyIf(true, "gaps", value.gaps);
  json.OnlyIf(value.record_start.has_value(), "record_start_timestamp_seconds", value.record_start);
  json.OnlyIf(value.record_start.has_value(), "before_record_seconds", value.before_record_seconds);
  json.OnlyIf(value.only_own, "only_own", value.only_own);
  json.OnlyIf(!value.records.empty(), "records", value.records);
}

void RowKeys(JsonKeys& json, const Report& report, Report::Row& row) {
  row.values.resize(report.keys.size());
  for (size_t i = 0; i < report.keys.size(); ++i) json(report.keys[i], row.values[i]);
  const bool is_instance = IsInstance(report, row);
  json("held_seconds", row.amounts.held);
  json.NullIf(is_instance, "busy_seconds", row.amounts.busy);
  json.NullIf(is_instance, "energy_joules", row.amounts.joules);
  json.Derived("idle_seconds", is_instance ? nullptr : EncodeJson(IdleSeconds(row.amounts)));
  json.NullIf(!report.counts_jobs, "jobs", row.jobs);
  json.OnlyIf(!row.slurm_jobs.empty(), "slurm_jobs", row.slurm_jobs);
}

JsonKeys::Json RowJson(const Report& report, Report::Row row) {
  JsonKeys json;
  RowKeys(json, report, row);
  return std::move(json).Output();
}

std::string CsvField(const std::string& value) {
  std::string text = TerminalText(value, 4096);
  // A spreadsheet would take these for the start of a formula, even after blanks.
  if (Trim(text).find_first_of("=+-@") == 0) text = fmt::format("'{}", text);
  if (text.find_first_of("\",;") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

void AddFigures(Row& cells, const Figures& figures, const ReportUnits& units, std::string jobs) {
  for (size_t i = 0; i < figures.size(); ++i) {
    const double unit = i + 1 < figures.size() ? units.seconds : units.joules;
    cells.push_back(
        {.text = figures[i] ? fmt::format("{:.{}f}", *figures[i] / unit, units.decimals) : "-",
         .right = true});
  }
  cells.push_back({.text = std::move(jobs), .right = true});
}

std::string CaveatOf(const Report::Missing& gaps) {
  const auto is = [&](Gap::Kind kind) { return gaps.kind == kGapNames[static_cast<size_t>(kind)]; };
  const char* cause = "the store was damaged, or put back from an older copy";
  if (is(Gap::Kind::kUnplaced))
    cause = "jobs were given GPUs, but which ones, or since when, could not be told";
  if (is(Gap::Kind::kEndedUnseen))
    cause = "jobs that ended while gputally was stopped are billed until they were last seen";
  if (is(Gap::Kind::kMisdated))
    cause =
        "a wrong clock put it into another month's totals, though this report has it at its true "
        "date";
  return fmt::format("{} may be missing between {} and {}: {}.",
                     gaps.seconds > 0 ? "Up to " + GpuTimeText(gaps.seconds) : "Usage",
                     FormatLocalTime(gaps.from), FormatLocalTime(gaps.to), cause);
}

}  // namespace

std::string ReportJson(const Report& report) {
  JsonKeys keys;
  HeadKeys(keys, const_cast<Report&>(report));
  JsonKeys::Json head = std::move(keys).Output();
  // Whole seconds are written without ".0".
  for (JsonKeys::Json& value : head) {
    if (value.is_number() && std::floor(value.get<double>()) == value) value = value.get<int64_t>();
  }
  std::string text = JsonText(head);
  text.pop_back();
  const auto encode = [&](const Report::Row& row) { return RowJson(report, row); };
  return fmt::format(R"({},"{}":{}}})", text, kRowsKey, JsonArrayText(report.rows, encode));
}

Report ParseReport(std::string_view json) { return ReportFrom(JsonKeys::Json::parse(json)); }

Report ReportFrom(const JsonKeys::Json& tree) {
  Report report;
  JsonKeys head(tree);
  HeadKeys(head, report);
  for (const JsonKeys::Json& row : tree.at(kRowsKey)) {
    JsonKeys keys(row);
    RowKeys(keys, report, report.rows.emplace_back());
  }
  return report;
}

std::string ReportRowsJson(const Report& report) {
  auto rows = JsonKeys::Json::array();
  for (const Report::Row& row : report.rows) rows.push_back(RowJson(report, row));
  return JsonText(rows, 2) + '\n';
}

std::string ReportTable(const Report& report, bool for_person) {
  if (report.rows.empty()) return "No usage.\n";
  std::vector<Row> rows(1);
  for (std::string title : report.keys) {
    std::ranges::transform(title, title.begin(), [](char c) { return std::toupper(c); });
    rows.front().push_back({title, Colour::kBold});
  }
  Amounts greatest;
  for (const Report::Row& row : report.rows) greatest.TakeGreater(row.amounts);
  ReportUnits units = ReportUnits::For(greatest);
  if (!for_person) units = {.decimals = units.seconds < ReportUnits().seconds ? 4 : 2};
  for (const char* time : {"HELD", "BUSY", "IDLE"})
    rows.front().push_back({fmt::format("{} {}", time, units.time), Colour::kBold, true});
  rows.front().push_back({units.energy, Colour::kBold, true});
  rows.front().push_back({"JOBS", Colour::kBold, true});

  Row total(report.keys.size());
  total.front().text = "total";
  Figures sums = {0.0, 0.0, 0.0, 0.0};
  for (const Report::Row& row : report.rows) {
    Row& cells = rows.emplace_back();
    for (const std::string& value : row.values)
      cells.push_back({value.empty() ? "-" : TerminalText(value, 128)});
    const Figures figures = FiguresOf(report, row);
    AddFigures(cells, figures, units, report.counts_jobs ? std::to_string(row.jobs) : "-");
    if (IsInstance(report, row)) {
      total.front().text = "total without MIG";
    } else {
      for (size_t i = 0; i < sums.size(); ++i) *sums[i] += *figures[i];
    }
  }
  // A job can be in several rows, so jobs have no total.
  AddFigures(total, sums, units, "");
  rows.push_back(std::move(total));
  return Table(rows);
}

std::string ReportCsv(const Report& report, Interval period) {
  std::string text = Join(report.keys, ",");
  for (const Column& column : kColumns) text += fmt::format(",{}", column.csv_title);
  text += ",jobs,since,until\n";
  const std::string dates =
      fmt::format(",{},{}\n", FormatRfc3339(period.from), FormatRfc3339(period.to));
  for (const Report::Row& row : report.rows) {
    for (const std::string& value : row.values) text += CsvField(value) + ',';
    const Figures figures = FiguresOf(report, row);
    for (size_t i = 0; i < figures.size(); ++i)
      text += figures[i] ? fmt::format("{:.6f},", *figures[i] / kColumns[i].unit) : ",";
    text.append(report.counts_jobs ? std::to_string(row.jobs) : "").append(dates);
  }
  return text;
}

std::vector<std::string> CaveatsOf(const Report& report, double period) {
  std::vector<std::string> caveats;
  const auto add = [&](double seconds, const char* what) {
    if (seconds < 1) return;
    caveats.push_back(fmt::format("{} of the period ({:.1f}%) {}.", FormatAge(seconds),
                                  100 * seconds / period, what));
  };
  if (report.record_start)
    caveats.push_back(
        fmt::format("The record begins at {}.", FormatLocalTime(*report.record_start)));
  // The seconds since the GPUs last reported are no gap.
  const double unobserved = report.unobserved_seconds - report.before_record_seconds;
  if (unobserved >= std::min(30.0, 0.02 * period)) add(unobserved, "went unobserved");
  add(report.dropped_seconds, "has been dropped, for state.retain or state.max_size");
  for (const Report::Missing& gaps : report.gaps) caveats.push_back(CaveatOf(gaps));
  if (report.only_own)
    caveats.emplace_back("Only your own usage is shown, since owners.visibility is own.");
  if (!report.current)
    caveats.emplace_back("The latest usage is missing: the disk has not taken it yet.");
  return caveats;
}

}  // namespace gputally
