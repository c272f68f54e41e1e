#pragma once

#include <atomic>
#include <chrono>
#include <utility>

#include "base/log.h"
#include "model/time.h"

namespace gputally {

// A warning about a state that lasts, such as a limit that has been reached. Thread-safe.
class OccasionalWarning {
 public:
  static constexpr Duration kPause = std::chrono::minutes(10);

  // Logs, unless it has done so within kPause.
  template <typename... Args>
  void Log(Time now, fmt::format_string<Args...> format, Args&&... args) {
    Time due = due_;
    if (now >= due && due_.compare_exchange_strong(due, now + kPause)) {
      log::Warning(format, std::forward<Args>(args)...);
    }
  }

 private:
  std::atomic<Time> due_ = Time::min();
};

}  // namespace gputally
