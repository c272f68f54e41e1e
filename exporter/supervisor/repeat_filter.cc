#include "supervisor/repeat_filter.h"

#include <chrono>

namespace gputally {
namespace {

constexpr Duration kQuietTime = std::chrono::minutes(1);
constexpr size_t kMaxTopics = 32;

}  // namespace

RepeatFilter::Answer RepeatFilter::Ask(const std::string& topic, Time now) {
  std::erase_if(recent_, [&](const auto& entry) { return now - entry.second > kQuietTime; });
  if (recent_.contains(topic)) return Answer::kHold;
  if (recent_.size() < kMaxTopics) {
    recent_.emplace(topic, now);
    return Answer::kPass;
  }
  if (overflowed_ > now - kQuietTime) return Answer::kHold;
  overflowed_ = now;
  return Answer::kFirstOverLimit;
}

}  // namespace gputally
