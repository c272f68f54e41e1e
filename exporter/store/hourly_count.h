#pragma once

#include <cstdint>
#include <utility>

#include "model/time.h"

namespace gputally {

// Counts something for the log, so that a flood of it gets a line an hour.
class HourlyCount {
 public:
  void Add(int64_t count) { count_ += count; }

  // What is to be logged now, or 0.
  int64_t TakeIfDue(Time now) {
    if (count_ == 0 || now < next_) return 0;
    next_ = now + std::chrono::hours(1);
    return Take();
  }
  int64_t Take() { return std::exchange(count_, 0); }

 private:
  int64_t count_ = 0;
  Time next_ = Time::min();
};

}  // namespace gputally
