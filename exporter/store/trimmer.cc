#include "store/trimmer.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "base/units.h"
#include "store/tables.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

using std::chrono::floor;

// Each deletion is a transaction, which the write-ahead log must hold.
constexpr int64_t kMaxEventsPerDeletion = 5000;
constexpr Quarters kMaxUsagePerDeletion = std::chrono::days(1);
constexpr int64_t kBytesOfAnEvent = 300;  // Roughly, with its owners.

uint64_t BytesIn(sqlite::Connection& database) {
  return database.Number("PRAGMA page_count") * database.Number("PRAGMA page_size");
}

}  // namespace

void Trimmer::Trim(sqlite::Connection& database, const std::string& path, Moment now) {
  if (retain_ > Duration(0)) {
    while (DeleteEvents(database, now.wall - retain_, kMaxEventsPerDeletion) > 0) {
    }
    const Quarter kept = floor<Quarters>(now.wall - retain_);
    while (OldestQuarter(database).value_or(kept) < kept) {
      DropUsageBefore(database, std::min(*OldestQuarter(database) + kMaxUsagePerDeletion, kept));
    }
  }
  while (max_bytes_ > 0 && BytesIn(database) > max_bytes_ && DropOldest(database, now.wall)) {
  }

  const auto warn = [&](const std::string& what) {
    log::Warning("{} outgrew state.max_size ({}); its {} were dropped", path,
                 FormatSize(static_cast<double>(max_bytes_)), what);
  };
  if (const int64_t count = dropped_events_.TakeIfDue(now.steady))
    warn(fmt::format("{} oldest event(s)", count));
  if (const int64_t count = dropped_quarters_.TakeIfDue(now.steady))
    warn(fmt::format("oldest {} of usage", FormatAge(Seconds(Quarters(count)))));
}

// A twentieth at a time, so that a full database is not trimmed for every write.
bool Trimmer::DropOldest(sqlite::Connection& database, WallTime now) {
  const Quarter current = floor<Quarters>(now);
  const Quarter oldest = OldestQuarter(database).value_or(current);
  const Quarters step = std::clamp((current - oldest) / 20, Quarters(1), kMaxUsagePerDeletion);
  const int64_t events = database.Number("SELECT count(*) FROM events");
  // A flood of events must not push out what is billed from.
  const bool events_flood = events * kBytesOfAnEvent > static_cast<int64_t>(max_bytes_ / 4);
  const bool usage_stays = oldest >= current || events_flood;
  const int64_t deleted =
      DeleteEvents(database, usage_stays ? WallTime::max() : WallTime(oldest + step),
                   std::min(events / 20 + 1, kMaxEventsPerDeletion));
  dropped_events_.Add(deleted);
  if (deleted > 0 || oldest >= current) return deleted > 0;
  DropUsageBefore(database, oldest + step);
  dropped_quarters_.Add(step.count());
  return true;
}

}  // namespace gputally
