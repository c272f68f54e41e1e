#include "supervisor/child_policy.h"

#include <algorithm>
#include <chrono>

namespace gputally {

using std::chrono::milliseconds;
using std::chrono::minutes;

ChildPolicy::ChildPolicy(Duration interval, Duration timeout, Duration slow_pace)
    : interval_(interval),
      slow_pace_(slow_pace),
      silence_limit_(interval + timeout),
      restart_delay_(milliseconds(100),
                     std::clamp<Duration>(slow_pace, milliseconds(1600), minutes(1))),
      give_up_after_(silence_limit_, minutes(5)) {}

ChildPolicy::Silence ChildPolicy::CheckSilence(Time now) {
  const Time give_up = last_life_ + give_up_after_.current();
  if (now >= give_up) {
    give_up_after_.Next();
    return {Silence::Kind::kGiveUp};
  }
  if (now >= last_life_ + silence_limit_)
    return {Silence::Kind::kHung, std::min(now + silence_limit_, give_up)};
  if (last_life_ - started_ > 2 * give_up_after_.current()) give_up_after_.Reset();
  return {Silence::Kind::kNone, last_life_ + silence_limit_};
}

Duration ChildPolicy::NextDelay(bool list_changed, Time now) {
  const bool worked = now - started_ >= std::min<Duration>(interval_, std::chrono::seconds(1));
  if (last_life_ - started_ > 2 * slow_pace_ || (list_changed && worked)) restart_delay_.Reset();
  return restart_delay_.Next();
}

std::optional<Duration> Quarantine::OnCrash(int index, Time started, Time now) {
  const Record clean{Backoff(10 * slow_pace_, std::chrono::hours(1))};
  Record& record = records_.try_emplace(index, clean).first->second;
  const bool worked_meanwhile = now - std::max(started, record.until) > 2 * slow_pace_;
  if (worked_meanwhile) record = clean;
  if (++record.crashes < kCrashesInARow) return std::nullopt;
  const Duration length = record.length.Next();
  record.until = now + length;
  return length;
}

std::map<int, Time> Quarantine::At(Time now) const {
  std::map<int, Time> times;
  for (const auto& [index, record] : records_) {
    if (record.until > now) times[index] = record.until;
  }
  return times;
}

}  // namespace gputally
