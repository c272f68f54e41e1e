// The month totals in the database. The caller makes the transactions.
#pragma once

#include <string>
#include <vector>

#include "model/accounting/month_totals.h"
#include "model/host/record_id.h"
#include "store/sqlite.h"

namespace gputally {

// What schema 3 adds. A month is text, such as 2026-11.
inline constexpr char kMonthTablesUpgrade[] = R"(
CREATE TABLE month_totals (
  month TEXT NOT NULL,
  record TEXT NOT NULL,
  line INTEGER NOT NULL,
  user TEXT NOT NULL,
  account TEXT NOT NULL,
  namespace TEXT NOT NULL,
  model TEXT NOT NULL,
  mig_profile TEXT NOT NULL,
  idle INTEGER NOT NULL,
  held_seconds REAL NOT NULL,
  busy_seconds REAL NOT NULL,
  energy_joules REAL NOT NULL,
  last_charged_unix_us INTEGER NOT NULL,
  expired INTEGER NOT NULL,
  PRIMARY KEY (month, record, line)
) WITHOUT ROWID;
CREATE TABLE month_waiting (
  id INTEGER PRIMARY KEY,
  job_id INTEGER NOT NULL,
  record TEXT NOT NULL,
  user TEXT NOT NULL,
  account TEXT NOT NULL,
  namespace TEXT NOT NULL,
  model TEXT NOT NULL,
  mig_profile TEXT NOT NULL,
  idle INTEGER NOT NULL,
  held_seconds REAL NOT NULL,
  busy_seconds REAL NOT NULL,
  energy_joules REAL NOT NULL,
  time_unix_us INTEGER NOT NULL
);
)";

MonthLines SelectLines(sqlite::Connection& database);
std::vector<WaitingUsage> SelectWaiting(sqlite::Connection& database);
void PutMonthChanges(sqlite::Connection& database, const MonthChanges& changes);

// Makes the totals of the latest months from all the usage that the tables have, which is that of
// `records`. Lines are numbered by their first use, so a longer copy of one history gives them the
// same numbers.
void FillMonths(sqlite::Connection& database, const std::vector<RecordId>& records,
                const Calendar& calendar, WallTime now);

}  // namespace gputally
