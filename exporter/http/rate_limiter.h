#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>

namespace gputally {

struct RateLimit {
  std::chrono::microseconds interval{0};  // One more request is admitted after each; 0 admits all.
  int burst = 0;                          // How many may be saved up.
};

// A token bucket for all clients together. Thread-safe.
class RateLimiter {
 public:
  using Clock = std::chrono::steady_clock;

  bool Admit(const RateLimit& limit, Clock::time_point now) {
    if (limit.interval.count() == 0) return true;
    const std::scoped_lock lock(mutex_);
    const std::chrono::duration<double> elapsed = now - counted_;
    counted_ = now;
    spent_ = std::clamp<double>(spent_ - elapsed / limit.interval, 0, limit.burst);
    if (spent_ + 1 > limit.burst) return false;
    ++spent_;
    return true;
  }

 private:
  std::mutex mutex_;
  double spent_ = 0;
  Clock::time_point counted_;
};

}  // namespace gputally
