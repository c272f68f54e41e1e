#include "store/erasure.h"

#include <fmt/core.h>

#include <vector>

#include "model/accounting/owner.h"

namespace gputally {
namespace {

// `values` selects one column. Gives the first few of its values that contain `name`.
std::vector<std::string> Containing(sqlite::Connection& database, const std::string& values,
                                    const std::string& name) {
  const std::string sql = fmt::format(
      "WITH candidates (value) AS ({}) "
      "SELECT DISTINCT value FROM candidates WHERE instr(lower(value), lower(?)) LIMIT 5",
      values);
  sqlite::Statement rows = database.Prepare(sql.c_str());
  std::vector<std::string> found;
  for (rows.With(name); rows.Step();) found.push_back(rows.Text(0));
  return found;
}

}  // namespace

UserTraces SelectTraces(sqlite::Connection& database, const std::string& user) {
  sqlite::Statement sums = database.Prepare(R"(
SELECT (SELECT count(*) FROM jobs WHERE user = ?1),
       (SELECT total(held_seconds) FROM jobs JOIN job_devices ON id = job_id WHERE user = ?1),
       (SELECT count(DISTINCT event_id) FROM event_owners WHERE label = 'user' AND value = ?1),
       (SELECT count(*) FROM usage_totals WHERE user = ?1))");
  sums.With(user).Step();
  UserTraces traces{sums.Int64(0), sums.Real(1), sums.Int64(2), sums.Int64(3)};
  for (const OwnerLabel& label : kOwnerLabels) {
    const std::string values = fmt::format(
        "SELECT {0} FROM jobs UNION ALL SELECT value FROM event_owners WHERE label = '{0}'",
        label.name);
    for (const std::string& value : Containing(database, values, user)) {
      if (label.part != &Owner::user || value != user)
        traces.labels.push_back(fmt::format("{}={}", label.name, value));
    }
  }
  traces.texts = Containing(database,
                            "SELECT detail FROM faults WHERE reason = 'drained' UNION ALL "
                            "SELECT text FROM events WHERE (kind, reason) = ('fault', 'drained')",
                            user);
  return traces;
}

void BlankUser(sqlite::Connection& database, const std::string& user) {
  database.Execute("BEGIN IMMEDIATE");
  for (const char* sql : {"UPDATE jobs SET user = '' WHERE user = ?",
                          "UPDATE event_owners SET value = '' WHERE label = 'user' AND value = ?",
                          "UPDATE month_totals SET user = '' WHERE user = ?",
                          "UPDATE month_waiting SET user = '' WHERE user = ?",
                          "DELETE FROM usage_totals WHERE user = ?"}) {
    database.Prepare(sql).With(user).Step();
  }
  database.Execute("COMMIT");
}

void RewritePages(sqlite::Connection& database) {
  // SQLite builds a whole copy first. That goes in $TMPDIR, or in memory if there is no room.
  try {
    database.Execute("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY");
  } catch (const sqlite::Error&) {
    database.Execute("PRAGMA temp_store = MEMORY; VACUUM");
  }
}

void EmptyLog(sqlite::Connection& database) {
  if (database.Number("PRAGMA wal_checkpoint(TRUNCATE)") != 0)
    throw sqlite::Error("another program, such as a backup, is reading it");
}

}  // namespace gputally
