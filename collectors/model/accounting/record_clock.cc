#include "model/accounting/record_clock.h"

#include <algorithm>
#include <iterator>
#include <ranges>

namespace gputally {
namespace {

constexpr Duration kBigJump = std::chrono::days(1);
// A node is seldom off for so long, so such a leap can be undone at any time.
constexpr Duration kSuspiciousLeap = std::chrono::days(30);
constexpr size_t kMaxLeaps = 64;

Duration LeapLength(const Interval& leap) { return leap.to - leap.from; }

}  // namespace

WallTime ClockState::DateAtAge(Duration age, WallTime now) const {
  // The wall clock may have jumped since the latest reading.
  WallTime date = std::min(now, last.wall) - age;
  for (const Interval& leap : leaps | std::views::reverse) {
    if (leap.to > date) date -= leap.to - leap.from;
  }
  return date;
}

WallTime ClockState::EarliestDateOf(WallTime date) const {
  constexpr Duration kShortDoubt = std::chrono::hours(3);
  WallTime earliest = date;
  Duration newer_leaps{0};
  for (const Interval& leap : leaps | std::views::reverse) {
    const Duration length = LeapLength(leap);
    const Duration age = last.wall - leap.to - newer_leaps;
    newer_leaps += length;
    if (date >= leap.from + length / 2 &&
        age < (length < kSuspiciousLeap ? kShortDoubt : RecordClock::kTimeToBelieve)) {
      earliest -= length;
    }
  }
  return earliest;
}

void RecordClock::Start(const std::optional<ClockState>& stored, const std::string& boot_id,
                        Moment now) {
  // A store of schema 2 has no clock, so its newest date stands in, unless that is in the future.
  const bool is_guess = stored && stored->last.steady == Time::max();
  const bool usable = stored && !(is_guess && stored->last.wall > now.wall);
  state_ = usable ? *stored : ClockState{boot_id, now, now.wall};
  const Moment last = state_->last;
  latest_ = last.wall;
  const bool same_boot = state_->boot_id == boot_id && last.steady <= now.steady;
  const WallTime date =
      Reconcile(same_boot ? last.WallAt(now.steady) : last.wall, now.wall, same_boot);
  state_->boot_id = boot_id;
  state_->last = {now.steady, date};
}

Moment RecordClock::Read(Moment now) {
  if (!state_) return now;
  now.wall = Reconcile(state_->last.WallAt(now.steady), now.wall, /*same_boot=*/true);
  latest_ = std::max(latest_, now.wall);
  return state_->last = now;
}

WallTime RecordClock::Reconcile(WallTime expected, WallTime wall, bool same_boot) {
  ClockState& state = *state_;
  const Duration jump = wall - expected;
  const std::optional<WallTime> ahead_since = std::exchange(state.ahead_since, std::nullopt);
  if (std::chrono::abs(jump) < kLeastJump) return wall;
  if (jump < Duration(0) && UndoLeaps(expected, -jump)) return wall;
  if (const auto undo = std::exchange(last_undo_, std::nullopt);
      undo && std::chrono::abs(jump - undo->by) < kLeastJump) {
    // The leap was a real time off, and it was the step back that was wrong.
    redatings_.push_back({{undo->from, expected}, jump});
    state.leaps = undo->leaps;
    return latest_ = wall;
  }

  const bool plausible = wall >= kEarliestPlausible;
  const bool is_new = expected - state.first < kBigJump && (same_boot || jump < Duration(0));
  if (std::chrono::abs(jump) > kBigJump && plausible && (is_new || expected < kEarliestPlausible)) {
    // The first bill can reach back a little before the first reading.
    redatings_.push_back({{state.first - kLeastJump, expected}, jump});
    state.first += jump;
    state.leaps.clear();
    return latest_ = wall;
  }
  if (jump > Duration(0)) AddLeap({std::max(expected, latest_), wall});
  if (jump > -kBigJump || (plausible && expected - ahead_since.value_or(expected) > kTimeToBelieve))
    return wall;
  state.ahead_since = ahead_since.value_or(expected);
  return expected;
}

void RecordClock::AddLeap(Interval leap) {
  if (LeapLength(leap) < kLeastJump) return;
  std::vector<Interval>& leaps = state_->leaps;
  if (leaps.size() >= kMaxLeaps) leaps.erase(std::ranges::min_element(leaps, {}, LeapLength));
  leaps.push_back(leap);
}

bool RecordClock::UndoLeaps(WallTime expected, Duration excess) {
  std::vector<Interval> leaps = state_->leaps;
  std::vector<Redating> redatings;
  const WallTime believed_before = expected - kTimeToBelieve;
  Duration newer_leaps{0};
  WallTime moved_from;
  for (auto leap = leaps.rbegin(); leap != leaps.rend() && excess >= kLeastJump; ++leap) {
    const Duration length = LeapLength(*leap);
    // An old leap is more likely a time off, unless the clock comes back by nearly all of a long
    // one.
    const bool is_believed = leap->to + newer_leaps < believed_before &&
                             (length < kSuspiciousLeap || excess < length * 9 / 10);
    newer_leaps += length;
    if (is_believed) continue;
    const Duration by = std::min(excess, length);
    // Time that is billed afterwards can have a date inside the leap, near its end.
    redatings.push_back({{leap->from + length / 2, expected}, -by});
    for (auto later = leaps.rbegin(); later != leap; ++later)
      *later = {later->from - by, later->to - by};
    leap->to -= by;
    moved_from = leap->from + (length - by) / 2;
    expected -= by;
    excess -= by;
  }
  if (excess >= kLeastJump) return false;
  std::erase_if(leaps, [](const Interval& leap) { return LeapLength(leap) < kLeastJump; });
  last_undo_.reset();
  if (redatings.size() == 1) last_undo_ = {state_->leaps, moved_from, -redatings.front().by};
  state_->leaps = std::move(leaps);
  std::ranges::move(redatings, std::back_inserter(redatings_));
  latest_ = expected;
  return true;
}

}  // namespace gputally
