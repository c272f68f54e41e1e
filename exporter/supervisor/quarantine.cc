#include "supervisor/quarantine.h"

#include <algorithm>
#include <chrono>

namespace gputally {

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
