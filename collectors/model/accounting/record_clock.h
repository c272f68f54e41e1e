#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/time.h"

namespace gputally {

// No release is older, so an earlier date is a wrong clock's.
inline constexpr WallTime kEarliestPlausible =
    std::chrono::sys_days(std::chrono::year(2026) / 1 / 1);

// Moves the dates that a wrong clock gave.
struct Redating {
  Interval wrong;
  Duration by{0};

  bool Covers(WallTime time) const { return wrong.from <= time && time <= wrong.to; }
  WallTime Of(WallTime time) const { return Covers(time) ? time + by : time; }
};

// What a RecordClock needs to go on in a later run.
struct ClockState {
  std::string boot_id;
  Moment last;     // Its latest reading. The steady time is Time::max() if it is not known.
  WallTime first;  // Its first.
  std::optional<WallTime>
      ahead_since;  // Since when it has not followed a wall clock that is behind.
  // Time that it skipped, oldest first: the node was off, or the wall clock was set ahead. Nobody
  // saw this time pass, so it makes no record older.
  std::vector<Interval> leaps;

  // The date that was `age` before now, counting only time that gputally knows to have passed.
  WallTime DateAtAge(Duration age, WallTime now) const;
  // What a date would become if the leaps that are still in doubt were undone. One of under a month
  // is in doubt for three hours, since nodes are often off for that long.
  WallTime EarliestDateOf(WallTime date) const;
};

// Dates the record. It reads what the wall clock does, except that:
//
// - when the wall clock jumps back to undo a leap, what was dated since that leap moves back too;
// - when it jumps back by over a day for any other reason, it is not believed, and this clock goes
//   on at the steady one's pace;
// - when it jumps by over a day in the record's first day, the whole record moves with it.
//
// Not thread-safe.
class RecordClock {
 public:
  // A smaller step of the wall clock is simply followed.
  static constexpr Duration kLeastJump = std::chrono::minutes(30);
  // After this long, a wall clock that is behind is believed, and so is a leap of under a month.
  static constexpr Duration kTimeToBelieve = std::chrono::days(7);

  // Until this is called, it reads just what the wall clock does.
  void Start(const std::optional<ClockState>& stored, const std::string& boot_id, Moment now);

  // `now`, with the record's date in place of the wall clock's.
  Moment Read(Moment now);

  const std::optional<ClockState>& state() const { return state_; }
  // To be applied in order.
  const std::vector<Redating>& redatings() const { return redatings_; }
  std::vector<Redating> TakeRedatings() { return std::exchange(redatings_, {}); }

 private:
  // Returns the record's date, which would be `expected` had the wall clock not jumped.
  WallTime Reconcile(WallTime expected, WallTime wall, bool same_boot);
  void AddLeap(Interval leap);
  // Does nothing, and returns false, unless the leaps can explain all of `excess`.
  bool UndoLeaps(WallTime expected, Duration excess);

  // How to take back the latest UndoLeaps.
  struct Undo {
    std::vector<Interval> leaps;  // As they were.
    WallTime from;                // Dates from this one on were moved back.
    Duration by;
  };

  std::optional<ClockState> state_;
  std::optional<Undo> last_undo_;
  WallTime latest_;  // That it has given, and not taken back.
  std::vector<Redating> redatings_;
};

}  // namespace gputally
