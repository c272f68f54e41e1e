#include "model/inventory/load_history.h"

namespace gputally {
namespace {

constexpr double kPointSeconds = 4.5;
constexpr Duration kRecent = std::chrono::minutes(1);

}  // namespace

void LoadHistory::Add(Time now, double observed, double busy) {
  if (observed <= 0) return;
  const bool extends = !points_.empty() && points_.back().observed < kPointSeconds &&
                       Seconds(now - points_.back().end) < observed + kPointSeconds;
  if (!extends) points_.emplace_back();
  Point& point = points_.back();
  point = {now, point.observed + observed, point.busy + busy};
  while (now - points_.front().end > kLength) points_.pop_front();
}

std::optional<double> LoadHistory::Recent(Time now) const {
  Point sum;
  for (const Point& point : points_) {
    if (now - point.end > kRecent) continue;
    sum.observed += point.observed;
    sum.busy += point.busy;
  }
  if (sum.observed == 0) return std::nullopt;
  return sum.busy / sum.observed;
}

}  // namespace gputally
