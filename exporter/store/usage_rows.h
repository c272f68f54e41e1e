#pragma once

#include <cstdint>
#include <map>

#include "model/accounting/usage_record.h"
#include "store/sqlite.h"

// How the rows of the usage tables are read, for all who read them.
namespace gputally {

// A quarter is stored as its number since 1970.
inline int64_t NumberOf(Quarter quarter) { return quarter.time_since_epoch().count(); }
inline Quarter QuarterIn(const sqlite::Statement& row, int column) {
  return Quarter(Quarters(row.Int64(column)));
}

// A time of the steady clock is stored as this.
inline int64_t MicrosecondsSinceBoot(Time time) {
  return std::chrono::floor<Duration>(time.time_since_epoch()).count();
}

// Of that column and the next, which has the date.
inline Moment MomentIn(const sqlite::Statement& row, int first) {
  return {Time(Duration(row.Int64(first))), row.Time(first + 1)};
}

// Of the three columns from `first` on.
inline Amounts AmountsIn(const sqlite::Statement& row, int first) {
  return {row.Real(first), row.Real(first + 1), row.Real(first + 2)};
}

// Of "SELECT * FROM jobs".
inline JobRecord JobIn(const sqlite::Statement& row) {
  return {.id = row.Int64(0),
          .owner = {.user = row.Text(4),
                    .slurm_job = row.Text(6),
                    .k8s_namespace = row.Text(8),
                    .pod = row.Text(9),
                    .container = row.Text(10),
                    .unit = row.Text(11),
                    .account = row.Text(5),
                    .array_task = row.Text(7)},
          .start = row.Time(1),
          .end = row.Time(2),
          .running = row.Int(3) != 0,
          .stopped_seconds = row.Real(12)};
}

// By id.
inline std::map<int64_t, BilledDevice> SelectDevices(sqlite::Connection& database) {
  std::map<int64_t, BilledDevice> devices;
  sqlite::Statement rows = database.Prepare("SELECT * FROM devices");
  while (rows.Step()) {
    devices[rows.Int64(0)] = {rows.Int(2), rows.Text(1), rows.Text(3),
                              rows.IsNull(4) ? kWholeGpu : rows.Int(4), rows.Text(5)};
  }
  return devices;
}

}  // namespace gputally
