#include "sampler/sample_clock.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

constexpr Duration kSlack = std::chrono::milliseconds(100);
constexpr Duration kLongestSpacing = std::chrono::milliseconds(1500);
// Later times are garbage, and would overflow in nanoseconds.
constexpr Duration kLatest = std::chrono::years(200);

Duration SinceBoot(Time time) { return std::chrono::floor<Duration>(time.time_since_epoch()); }

}  // namespace

void SampleClock::Observe(const std::vector<UtilizationSample>& samples, const Read& read) {
  const std::optional<Newest> newest = NewestUnseen(samples);
  const Duration wall_offset = read.wall - SinceBoot(read.answered);
  if (is_wall_) {
    const Duration step = wall_offset - std::exchange(offset_, wall_offset);
    // The wall clock was set, so this read has samples from before and after that.
    if (known_ && std::chrono::abs(step) > kSlack) return;
  }
  if (!newest) return;

  const auto is_early = [&](Duration offset) {
    return newest->timestamp > SinceBoot(read.answered) + offset + kSlack;
  };
  const auto is_old = [&](Duration offset) {
    return newest->timestamp < SinceBoot(read.asked) + offset - newest->period - kSlack;
  };
  const bool lagged_before = std::exchange(lagged_, is_old(offset_));
  if (!is_early(wall_offset) && !is_old(wall_offset)) {
    is_wall_ = true;
    offset_ = wall_offset;
    lagged_ = false;
  } else if (is_early(offset_) || (lagged_ && (lagged_before || !known_))) {
    // One old sample does not set the clock back: the driver may just have stopped sampling.
    is_wall_ = false;
    offset_ = newest->timestamp + newest->period / 2 - SinceBoot(read.answered);
    lagged_ = false;
  }
  known_ = true;
}

Duration SampleClock::At(Time time) const { return SinceBoot(time) + offset_; }

// A timestamp that does not closely follow another is garbage.
std::optional<SampleClock::Newest> SampleClock::NewestUnseen(
    const std::vector<UtilizationSample>& samples) {
  std::vector<Duration> times;
  for (const UtilizationSample& sample : samples) {
    if (sample.timestamp > Duration(0) && sample.timestamp < kLatest) {
      times.push_back(sample.timestamp);
    }
  }
  if (times.empty()) return std::nullopt;
  std::ranges::sort(times);
  const std::vector<Duration> seen = std::exchange(seen_, times);
  for (size_t i = times.size() - 1; i > 0; --i) {
    const Duration spacing = times[i] - times[i - 1];
    const bool follows = spacing > Duration(0) && spacing <= kLongestSpacing;
    if (follows && !std::ranges::binary_search(seen, times[i])) return Newest{times[i], spacing};
  }
  return std::nullopt;
}

}  // namespace gputally
