#pragma once

#include <chrono>
#include <deque>

namespace gputally {

// Foresees scrapes from the earlier ones, so that a page is made ahead of each and not otherwise.
// It foresees any number of scrapers whose periods divide a minute, or a single one of any period.
// Not thread-safe.
class ScrapeForecast {
 public:
  using Time = std::chrono::steady_clock::time_point;

  void Note(Time now);
  bool ExpectsBetween(Time from, Time to) const;

 private:
  std::deque<Time> scrapes_;  // Those of the last minute, and at least the last two.
};

}  // namespace gputally
