#include "http/scrape_forecast.h"

#include <algorithm>

namespace gputally {
namespace {

constexpr std::chrono::minutes kCycle(1);
// By so much may a scrape be early or late.
constexpr std::chrono::milliseconds kSlack(250);

}  // namespace

void ScrapeForecast::Note(Time now) {
  if (!scrapes_.empty() && now - scrapes_.back() < kSlack) return;
  scrapes_.push_back(now);
  while (scrapes_.size() > 2 && scrapes_.front() + kCycle + kSlack < now) scrapes_.pop_front();
}

bool ScrapeForecast::ExpectsBetween(Time from, Time to) const {
  const auto is_between = [&](Time time) { return from - kSlack <= time && time <= to + kSlack; };
  if (std::ranges::any_of(scrapes_, [&](Time time) { return is_between(time + kCycle); }))
    return true;
  return scrapes_.size() >= 2 &&
         is_between(scrapes_.back() + (scrapes_.back() - *(scrapes_.end() - 2)));
}

}  // namespace gputally
