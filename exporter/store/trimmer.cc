#include "store/trimmer.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/log.h"
#include "base/units.h"
#include "store/clock_tables.h"
#include "store/directory.h"
#include "store/tables.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

using std::chrono::floor;

// Each deletion is a transaction, which the write-ahead log must hold.
constexpr int64_t kMaxEventsPerDeletion = 5000;
constexpr Quarters kMaxUsagePerDeletion = std::chrono::days(1);
constexpr int64_t kBytesOfAnEvent = 300;  // Roughly, without its owners.

uint64_t BytesIn(sqlite::Connection& database) {
  return database.Number("PRAGMA page_count") * database.Number("PRAGMA page_size");
}

// Deletes the `count` oldest events of the commonest kind and code, if it has as many, so that a
// flood crowds out only itself. Returns how many it deleted.
int64_t DeleteFlood(sqlite::Connection& database, int64_t count) {
  database
      .Prepare(
          "DELETE FROM events WHERE id IN (SELECT id FROM events WHERE (kind, code) = "
          "(SELECT kind, code FROM events GROUP BY kind, code HAVING count(*) > ?1 "
          "ORDER BY count(*) DESC LIMIT 1) ORDER BY time_unix_us, id LIMIT ?1)")
      .With(count)
      .Step();
  return database.ChangedRows();
}

// Nothing in such a file is younger than its last change, so all of it has expired.
void RemoveSetAside(const std::string& path, WallTime before) {
  for (const std::string& file : SetAsideBeside(path)) {
    struct stat status{};
    if (stat(file.c_str(), &status) != 0) continue;
    const WallTime changed{std::chrono::seconds(status.st_mtime)};
    if (kEarliestPlausible <= changed && changed < before && unlink(file.c_str()) == 0)
      log::Info("removed {}, which is older than state.retain", file);
  }
}

}  // namespace

void Trimmer::Trim(sqlite::Connection& database, const std::string& path, Moment now) {
  const auto expired =
      retain_ > Duration(0) ? DateAtAge(database, retain_, now.wall) : std::nullopt;
  if (expired) {
    while (DeleteEvents(database, *expired, kMaxEventsPerDeletion) > 0) {
    }
    const Quarter kept = floor<Quarters>(*expired);
    while (OldestQuarter(database).value_or(kept) < kept) {
      DropUsageBefore(database, std::min(*OldestQuarter(database) + kMaxUsagePerDeletion, kept));
    }
    RemoveSetAside(path, *expired);
  }
  while (max_bytes_ > 0 && BytesIn(database) > max_bytes_) {
    // The wall clock may be behind the record.
    const WallTime newest = SelectClock(database).value_or(ClockState()).last.wall;
    if (!DropOldest(database, std::max(now.wall, newest))) break;
  }

  const auto warn = [&](const std::string& what) {
    log::Warning("{} outgrew state.max_size ({}); its {} were dropped", path,
                 FormatSize(static_cast<double>(max_bytes_)), what);
  };
  if (dropped_events_ > 0 && log_.Allows(now.steady, "events"))
    warn(fmt::format("{} oldest event(s)", std::exchange(dropped_events_, 0)));
  if (dropped_usage_ > Quarters(0) && log_.Allows(now.steady, "usage"))
    warn(fmt::format("oldest {} of usage", FormatAge(Seconds(std::exchange(dropped_usage_, {})))));
}

// A twentieth at a time, so that a full database is not trimmed for every write.
bool Trimmer::DropOldest(sqlite::Connection& database, WallTime now) {
  const Quarter current = floor<Quarters>(now);
  const Quarter oldest = OldestQuarter(database).value_or(current);
  const Quarters step = std::clamp((current - oldest) / 20, Quarters(1), kMaxUsagePerDeletion);
  const int64_t events = database.Number("SELECT count(*) FROM events");
  // A flood of events must not push out what is billed from.
  const int64_t owners =
      database.Number("SELECT total(length(label) + length(value) + 16) FROM event_owners");
  const bool events_flood =
      events * kBytesOfAnEvent + owners > static_cast<int64_t>(max_bytes_ / 4);
  const bool usage_stays = oldest >= current || events_flood;
  const int64_t most = std::min(events / 20 + 1, kMaxEventsPerDeletion);
  int64_t deleted = usage_stays ? DeleteFlood(database, most) : 0;
  if (deleted == 0)
    deleted = DeleteEvents(database, usage_stays ? WallTime::max() : WallTime(oldest + step), most);
  dropped_events_ += deleted;
  if (deleted > 0 || oldest >= current) return deleted > 0;
  DropUsageBefore(database, oldest + step);
  dropped_usage_ += step;
  return true;
}

}  // namespace gputally
