#pragma once

#include <deque>
#include <optional>

#include "model/time.h"

namespace gputally {

// A GPU's busy time over the last few minutes. Not thread-safe.
class LoadHistory {
 public:
  static constexpr Duration kLength = std::chrono::minutes(15);

  struct Point {
    Time end;
    double observed = 0;
    double busy = 0;
  };

  void Add(Time now, double observed, double busy);

  // Busy over observed in the last minute; nothing if none of it was observed.
  std::optional<double> Recent(Time now) const;

  // Oldest first, each of at least a few seconds but for the last.
  const std::deque<Point>& points() const { return points_; }

 private:
  std::deque<Point> points_;
};

}  // namespace gputally
