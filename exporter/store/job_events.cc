#include "store/job_events.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "model/boards/weakness.h"
#include "model/health/xid.h"
#include "store/tables.h"
#include "store/usage_rows.h"

namespace gputally {
namespace {

// Processes are listed once a second, so a job's start and end may be off by up to this much.
constexpr Duration kJobTimeError = std::chrono::seconds(2);
// A GPU that hangs is found to be down only some time after its job was last seen.
constexpr Duration kLongestHang = std::chrono::minutes(2);
// A job that has lost one of its GPUs may wait this long for it before it gives up.
constexpr Duration kLongestWaitForGpu = std::chrono::minutes(15);

bool IsOutage(const Event& event) {
  return event.reason == NameOf(Reason::kDown) || event.reason == NameOf(Reason::kMissing);
}

bool AreAlike(const Event& a, const Event& b) {
  return std::tie(a.uuid, a.kind, a.reason, a.code) == std::tie(b.uuid, b.kind, b.reason, b.code);
}

// How far the time is from the job's life.
Duration DistanceFrom(const JobRecord& job, WallTime time) {
  return std::max({job.start - time, time - job.end, Duration(0)});
}

// Whether a job that had the GPU before or after this one is at least as near to that time. At the
// instant of a hand-over, the time is the later job's.
bool IsAnotherJobNearer(sqlite::Connection& database, const JobOnGpu& use, WallTime time) {
  const JobRecord& job = use.job;
  const Duration distance = DistanceFrom(job, time);
  const auto quarter = [](WallTime at) { return NumberOf(std::chrono::floor<Quarters>(at)); };
  sqlite::Statement rows = database.Prepare(
      "SELECT * FROM jobs WHERE id != ? AND id IN (SELECT job_id FROM usage WHERE quarter BETWEEN "
      "? AND ? AND device_id IN (SELECT id FROM devices WHERE uuid = ?))");
  rows.With(job.id, quarter(time - distance), quarter(time + distance), use.uuid);
  while (rows.Step()) {
    const JobRecord other = JobIn(rows);
    const bool is_later = other.start > job.start;
    const bool shared = (is_later ? job.end - other.start : other.end - job.start) > kJobTimeError;
    const Duration own = DistanceFrom(other, time);
    if (!shared && (own < distance || (own == distance && is_later))) return true;
  }
  return false;
}

bool Struck(sqlite::Connection& database, const JobOnGpu& use, const Event& event) {
  const JobRecord& job = use.job;
  const bool is_named = std::ranges::any_of(
      event.owners, [&](const Owner& owner) { return owner.JobKey() == job.owner.JobKey(); });
  if (event.time < job.start) {
    // A job can raise an Xid before its process is seen.
    return event.kind == NameOf(EventKind::kXid) &&
           MeaningOf(event.code).cause == XidCause::kApplication &&
           !IsAnotherJobNearer(database, use, event.time);
  }
  if (event.time < job.end) {
    // A job that took its GPUs itself may have been on this one for only a part of its life.
    const bool was_always_there =
        use.present_seconds + job.stopped_seconds >= Seconds(job.end - job.start - kJobTimeError);
    return is_named || was_always_there || event.owners.empty();
  }
  const Duration delay = event.time - job.end;
  // The reading that shows the error may also show the next job.
  if (is_named && IsMemoryError(event.reason) && delay <= kJobTimeError) return true;
  const bool may_have_been_there =
      job.running || delay <= kJobTimeError || Seconds(delay) <= use.unseen_seconds;
  return (is_named || may_have_been_there) && !IsAnotherJobNearer(database, use, event.time);
}

// Whether the GPU came back from this outage while the job still ran.
bool WasOutlived(sqlite::Connection& database, const Event& outage, WallTime end) {
  return database
      .Prepare(
          "SELECT 1 FROM events WHERE time_unix_us BETWEEN ? AND ? AND uuid = ? AND "
          "kind = 'cured' AND reason = ?")
      .With(outage.time, end, outage.uuid, outage.reason)
      .Step();
}

void AddFirstOfItsKind(std::vector<Event>& events, Event event) {
  const auto alike =
      std::ranges::find_if(events, [&](const Event& other) { return AreAlike(event, other); });
  if (alike == events.end()) {
    events.push_back(std::move(event));
  } else if (event.time < alike->time) {
    *alike = std::move(event);
  }
}

// The conditions repeat that of the partial index, or SQLite would not use it.
void AddWeaknesses(sqlite::Connection& database, const JobOnGpu& use, Receipt& receipt) {
  sqlite::Statement rows = database.Prepare(
      "SELECT time_unix_us, kind, reason, text, gpu FROM events WHERE kind IN ('weak', "
      "'weak_ended') AND uuid = ? AND time_unix_us < ? ORDER BY time_unix_us");
  std::map<std::string, Event> by_reason;
  for (rows.With(use.uuid, use.job.end); rows.Step();) {
    const Event event{.time = rows.Time(0),
                      .kind = rows.Text(1),
                      .gpu = rows.Int(4),
                      .uuid = use.uuid,
                      .reason = rows.Text(2),
                      .text = rows.Text(3)};
    if (event.kind == NameOf(EventKind::kWeak)) {
      if (SlowsJobs(event.reason)) by_reason[event.reason] = event;
    } else if (event.time <= use.job.start) {
      by_reason.erase(event.reason);
    }
  }
  for (auto& [reason, event] : by_reason) AddFirstOfItsKind(receipt.weaknesses, std::move(event));
}

}  // namespace

void AddJobEvents(sqlite::Connection& database, const JobOnGpu& use, Receipt& receipt) {
  if (use.may_be_weak) AddWeaknesses(database, use, receipt);
  const JobRecord& whole = receipt.job;
  const auto unseen =
      std::chrono::ceil<Duration>(std::chrono::duration<double>(use.unseen_seconds));
  sqlite::Statement rows = database.Prepare(
      "SELECT time_unix_us, kind, uuid, reason, code FROM events WHERE time_unix_us BETWEEN ? AND "
      "? "
      "AND (uuid = ? OR gpu IS NULL) AND kind IN ('xid', 'sxid', 'fault') ORDER BY time_unix_us");
  rows.With(use.job.start - kJobTimeError, use.job.end + std::max(kLongestHang, unseen), use.uuid);
  while (rows.Step()) {
    const Event head{.time = rows.Time(0),
                     .kind = rows.Text(1),
                     .uuid = rows.Text(2),
                     .reason = rows.Text(3),
                     .code = rows.Int(4)};
    // Only the first of a kind is read whole, so that a flood of one Xid costs little.
    const bool is_repeat = std::ranges::any_of(receipt.events, [&](const Event& known) {
      return AreAlike(known, head) && known.time <= head.time;
    });
    if (is_repeat && !IsOutage(head)) continue;
    for (Event& event : SelectEvents(database, {head.time, use.uuid, SIZE_MAX, head.time})) {
      if (!AreAlike(event, head) || !Struck(database, use, event)) continue;
      if (IsOutage(event) && !whole.running && whole.end - event.time < kLongestWaitForGpu &&
          !receipt.ended_by && !WasOutlived(database, event, whole.end) &&
          whole.end - use.job.end <= kJobTimeError) {
        receipt.ended_by = event;
      }
      AddFirstOfItsKind(receipt.events, std::move(event));
    }
  }
}

}  // namespace gputally
