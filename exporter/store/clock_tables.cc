#include "store/clock_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "store/schema.h"
#include "store/usage_rows.h"

namespace gputally {
namespace {

std::optional<ClockState> SelectClockRow(sqlite::Connection& database) {
  if (SchemaVersion(database) < 3) return std::nullopt;
  sqlite::Statement row = database.Prepare("SELECT * FROM clock");
  if (!row.Step()) return std::nullopt;
  ClockState clock{row.Text(1), MomentIn(row, 2), row.Time(4)};
  if (!row.IsNull(5)) clock.ahead_since = row.Time(5);
  sqlite::Statement leaps = database.Prepare("SELECT * FROM clock_leaps ORDER BY 1");
  while (leaps.Step()) clock.leaps.push_back({leaps.Time(0), leaps.Time(1)});
  return clock;
}

}  // namespace

std::optional<ClockState> SelectClock(sqlite::Connection& database) {
  if (std::optional<ClockState> clock = SelectClockRow(database)) return clock;
  const WallTime newest = std::max<WallTime>(
      Quarter(Quarters(database.Number("SELECT max(quarter) FROM gpu_time"))),
      WallTime(Duration(database.Number("SELECT max(time_unix_us) FROM events"))));
  if (newest == WallTime()) return std::nullopt;
  return ClockState{.last = {Time::max(), newest}};
}

void ReplaceClock(sqlite::Connection& database, const ClockState& clock) {
  database.Prepare("REPLACE INTO clock VALUES (1, ?, ?, ?, ?, ?)")
      .With(clock.boot_id, MicrosecondsSinceBoot(clock.last.steady), clock.last.wall, clock.first,
            clock.ahead_since)
      .Step();
  database.Execute("DELETE FROM clock_leaps");
  sqlite::Statement put = database.Prepare("REPLACE INTO clock_leaps VALUES (?, ?)");
  for (const Interval& leap : clock.leaps) put.With(leap.from, leap.to).Step();
}

void Redate(sqlite::Connection& database, const Redating& redating) {
  for (const char* sql : {
           "UPDATE events SET time_unix_us = time_unix_us + ?3 WHERE time_unix_us BETWEEN ?1 AND "
           "?2",
           "UPDATE jobs SET start_unix_us = start_unix_us + ?3, end_unix_us = end_unix_us + ?3 "
           "WHERE end_unix_us BETWEEN ?1 AND ?2",
           "UPDATE gaps SET from_unix_us = from_unix_us + (from_unix_us >= ?1) * ?3, "
           "to_unix_us = to_unix_us + ?3 WHERE to_unix_us BETWEEN ?1 AND ?2",
           "UPDATE last_bill SET time_unix_us = time_unix_us + ?3 "
           "WHERE time_unix_us BETWEEN ?1 AND ?2",
           "UPDATE records SET start_unix_us = start_unix_us + ?3 "
           "WHERE start_unix_us BETWEEN ?1 AND ?2",
       }) {
    database.Prepare(sql).With(redating.wrong.from, redating.wrong.to, redating.by.count()).Step();
  }

  // The rows go by way of a copy, since their new quarters can be among the old ones.
  const QuarterShift shift(redating);
  const auto move_rows = [&](const char* table, const char* sums) {
    database.Execute(fmt::format(
        "CREATE TEMP TABLE moved AS SELECT * FROM {0} WHERE quarter BETWEEN {1} AND {2};"
        "DELETE FROM {0} WHERE quarter BETWEEN {1} AND {2};"
        "UPDATE moved SET quarter = quarter + {3};"
        "INSERT INTO {0} SELECT * FROM moved WHERE true ON CONFLICT {4};"
        "DROP TABLE moved",
        table, NumberOf(shift.first), NumberOf(shift.last), shift.by.count(), sums));
  };
  move_rows("usage",
            "(quarter, job_id, device_id) DO UPDATE SET "
            "held_seconds = held_seconds + excluded.held_seconds, "
            "busy_seconds = busy_seconds + excluded.busy_seconds, "
            "energy_joules = energy_joules + excluded.energy_joules");
  move_rows("gpu_time",
            "(quarter, device_id) DO UPDATE SET "
            "watched_seconds = watched_seconds + excluded.watched_seconds, "
            "idle_energy_joules = idle_energy_joules + excluded.idle_energy_joules");
}

std::optional<WallTime> DateAtAge(sqlite::Connection& database, Duration age, WallTime now) {
  const std::optional<ClockState> clock = SelectClockRow(database);
  return clock ? std::optional(clock->DateAtAge(age, now)) : std::nullopt;
}

}  // namespace gputally
