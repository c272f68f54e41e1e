#include "sampler/busy_meter.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

constexpr Duration kClockSlack = std::chrono::seconds(1);
constexpr Duration kDryAfter = std::chrono::seconds(3);
constexpr int kPeriodsInAGap = 3;

}  // namespace

BusyMeter::Result BusyMeter::Advance(std::vector<UtilizationSample> samples, Duration now) {
  std::ranges::sort(samples, {}, &UtilizationSample::timestamp);
  const bool set_back = cursor_ > now + kClockSlack;
  if (set_back) cursor_.reset();
  DropMisdated(samples, set_back ? now : now + kClockSlack);
  LearnPeriod(samples);

  Result result;
  result.flowing = !samples.empty() && now - samples.back().timestamp < kDryAfter;
  if (!cursor_) {
    // Time up to now may have been counted by a predecessor, or from the gauge.
    if (result.flowing) cursor_ = std::max(now, samples.back().timestamp);
    return result;
  }
  for (const UtilizationSample& sample : samples) {
    if (sample.timestamp <= *cursor_) continue;
    const Duration spacing = sample.timestamp - *cursor_;
    // What came before the oldest sample may have been overwritten.
    const Duration longest = &sample == &samples.front() ? period_ : kPeriodsInAGap * period_;
    const double seconds = Seconds(spacing < longest ? spacing : period_);
    cursor_ = sample.timestamp;
    if (sample.ratio) {
      result.spans.push_back({sample.timestamp, seconds, seconds * *sample.ratio});
    } else {
      ++result.invalid;
    }
  }
  // One failed read loses nothing: the next finds the same samples in the buffer.
  result.flowing = now - *cursor_ < kDryAfter;
  if (!result.flowing) cursor_.reset();
  return result;
}

// Times in the future are garbage, or date from before the clock was set back. They are remembered,
// or their samples would count again when the clock has caught up.
void BusyMeter::DropMisdated(std::vector<UtilizationSample>& samples, Duration latest) {
  const std::set<Duration> earlier = std::exchange(misdated_, {});
  for (const UtilizationSample& sample : samples) {
    const Duration time = sample.timestamp;
    if (time <= Duration(0) || time > latest || earlier.contains(time)) misdated_.insert(time);
  }
  if (samples.empty()) misdated_ = earlier;
  std::erase_if(samples, [&](const auto& sample) { return misdated_.contains(sample.timestamp); });
}

void BusyMeter::LearnPeriod(const std::vector<UtilizationSample>& samples) {
  std::vector<Duration> spacings;
  for (size_t i = 1; i < samples.size(); ++i) {
    const Duration spacing = samples[i].timestamp - samples[i - 1].timestamp;
    if (spacing > Duration(0)) spacings.push_back(spacing);
  }
  if (spacings.empty()) return;
  const auto median = spacings.begin() + (std::ssize(spacings) - 1) / 2;
  std::ranges::nth_element(spacings, median);
  period_ = std::min(*median, kLongestSample);
}

}  // namespace gputally
