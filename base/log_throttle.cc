#include "base/log_throttle.h"

#include "base/log.h"

namespace gputally {

bool LogThrottle::Allows(Clock::time_point now, std::string_view topic) {
  const std::scoped_lock lock(mutex_);
  if (now >= period_end_) {
    period_end_ = now + period_;
    lines_left_ = lines_;
    topics_.clear();
  }
  const bool allowed = lines_left_ > 0 && (topic.empty() || topics_.emplace(topic).second);
  if (allowed) {
    --lines_left_;
  } else {
    ++held_back_;
  }
  return allowed;
}

bool LogThrottle::exhausted() const {
  const std::scoped_lock lock(mutex_);
  return lines_left_ == 0;
}

void LogThrottle::Write(const std::string& message) {
  std::unique_lock lock(mutex_);
  const uint64_t held_back = std::exchange(held_back_, 0);
  lock.unlock();
  log::Warning(
      "{}{}", message,
      held_back == 0 ? "" : fmt::format(" ({} earlier messages were not logged)", held_back));
}

}  // namespace gputally
