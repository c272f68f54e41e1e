#pragma once

#include <algorithm>
#include <string_view>

#include "model/time.h"

namespace gputally {

// A stretch of time for which a bill may lack held time. Reports name those in their period.
struct Gap {
  enum class Kind {
    kUnplaced,     // A scheduler had given GPUs to a job, but which ones could not be told.
    kEndedUnseen,  // A job ended at an unknown time, while gputally was stopped.
    kLost,         // The store was damaged, or put back from an older copy.
    kMisdated,     // A wrong clock was believed, and put time into the totals of another month.
  };

  Kind kind = Kind::kLost;
  WallTime from;
  WallTime to;
  int gpus = 0;  // At most this many GPUs times its length are lacking.

  // The most GPU-seconds that it can lack in that period.
  double SecondsIn(Interval period) const {
    return gpus * std::max(0.0, Seconds(std::min(to, period.to) - std::max(from, period.from)));
  }

  bool operator==(const Gap&) const = default;
};

// In the order of Gap::Kind. They are stored, so they never change.
inline constexpr std::string_view kGapNames[] = {"unplaced", "ended_unseen", "lost", "misdated"};

}  // namespace gputally
