#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace gputally {

// Keeps a flood out of the log: it allows a number of lines in each period. Thread-safe.
class LogThrottle {
 public:
  using Clock = std::chrono::steady_clock;

  LogThrottle(int lines, Clock::duration period) : lines_(lines), period_(period) {}

  // Whether a line may be logged now. A `topic`, if given, is allowed only once in a period.
  bool Allows(Clock::time_point now, std::string_view topic = {});

  // Logs if that is allowed, and then adds how many lines were held back before it.
  template <typename... Args>
  void Warning(Clock::time_point now, fmt::format_string<Args...> format, Args&&... args) {
    if (Allows(now)) Write(fmt::format(format, std::forward<Args>(args)...));
  }

  // Whether the current period has had all its lines.
  bool exhausted() const;

 private:
  void Write(const std::string& message);

  const int lines_;
  const Clock::duration period_;
  mutable std::mutex mutex_;
  Clock::time_point period_end_ = Clock::time_point::min();
  int lines_left_ = 0;
  std::set<std::string> topics_;
  uint64_t held_back_ = 0;
};

}  // namespace gputally
