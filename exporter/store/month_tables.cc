#include "store/month_tables.h"

#include <algorithm>
#include <map>
#include <optional>

#include "model/accounting/month_book.h"
#include "store/usage_rows.h"

namespace gputally {
namespace {

// Both tables have it in the columns from 3 on, and then the amounts and a time.
MonthItem ItemIn(const sqlite::Statement& row) {
  return {row.Text(3), row.Text(4), row.Text(5), row.Text(6), row.Text(7), row.Int(8) != 0};
}

}  // namespace

MonthLines SelectLines(sqlite::Connection& database) {
  MonthLines lines;
  for (sqlite::Statement rows = database.Prepare("SELECT * FROM month_totals"); rows.Step();) {
    if (const std::optional<Month> month = ParseMonth(rows.Text(0)))
      lines[{*month, rows.Text(1), rows.Int(2)}] = {ItemIn(rows), AmountsIn(rows, 9), rows.Time(12),
                                                    rows.Int(13) != 0};
  }
  return lines;
}

std::vector<WaitingUsage> SelectWaiting(sqlite::Connection& database) {
  std::vector<WaitingUsage> waiting;
  for (sqlite::Statement rows = database.Prepare("SELECT * FROM month_waiting"); rows.Step();)
    waiting.push_back(
        {rows.Int64(1), rows.Text(2), ItemIn(rows), rows.Time(12), AmountsIn(rows, 9)});
  return waiting;
}

void PutMonthChanges(sqlite::Connection& database, const MonthChanges& changes) {
  sqlite::Statement put = database.Prepare(
      "REPLACE INTO month_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const auto& [id, line] : changes.lines) {
    const auto& [item, amounts, last_charged, expired] = line;
    put.With(MonthName(id.month), id.record, id.number, item.user, item.account, item.k8s_namespace,
             item.model, item.mig_profile, item.idle, amounts.held, amounts.busy, amounts.joules,
             last_charged, expired)
        .Step();
  }
  if (changes.oldest)
    database.Prepare("DELETE FROM month_totals WHERE month < ?")
        .With(MonthName(*changes.oldest))
        .Step();
  database.Execute("DELETE FROM month_waiting WHERE id > 0");
  sqlite::Statement wait = database.Prepare(
      "INSERT INTO month_waiting VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const auto& [job, record, item, time, amounts] : changes.waiting) {
    wait.With(job, record, item.user, item.account, item.k8s_namespace, item.model,
              item.mig_profile, item.idle, amounts.held, amounts.busy, amounts.joules, time)
        .Step();
  }
}

void FillMonths(sqlite::Connection& database, const std::vector<RecordId>& records,
                const Calendar& calendar, WallTime now) {
  if (records.empty()) return;
  // The clock may be ahead now, or may have been for a time.
  const Quarter newest{Quarters(database.Number("SELECT max(quarter) FROM gpu_time"))};
  const WallTime from =
      calendar.StartOf(calendar.MonthOf(std::min<WallTime>(now, newest)) - kEarlierMonths);
  MonthBook book(calendar);
  auto record = records.begin();
  book.SetRecord(record++->id, {});
  std::map<int64_t, BilledDevice> devices = SelectDevices(database);
  sqlite::Statement job = database.Prepare("SELECT * FROM jobs WHERE id = ?");
  sqlite::Statement rows = database.Prepare(R"(
SELECT * FROM usage WHERE quarter >= ?1 UNION ALL
SELECT quarter, -1, device_id, 0, 0, idle_energy_joules FROM gpu_time WHERE quarter >= ?1
ORDER BY 1, 2, 3)");
  for (rows.With(NumberOf(std::chrono::floor<Quarters>(from))); rows.Step();) {
    for (; record != records.end() && record->start <= QuarterIn(rows, 0); ++record)
      book.SetRecord(record->id, {});
    const BilledDevice& device = devices[rows.Int64(2)];
    MonthItem item{
        .model = device.name, .mig_profile = device.mig_profile, .idle = rows.Int64(1) < 0};
    if (!item.idle)
      item.SetPayer(job.With(rows.Int64(1)).Step() ? JobIn(job).owner : Owner::Unknown());
    book.Add({.item = std::move(item), .time = QuarterIn(rows, 0), .amounts = AmountsIn(rows, 3)});
  }
  PutMonthChanges(database, {.lines = book.lines()});
}

}  // namespace gputally
