#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/time.h"

namespace gputally {

// Lets each topic through once a minute, and a limited number of topics. Not thread-safe.
class RepeatFilter {
 public:
  enum class Answer { kPass, kHold, kFirstOverLimit };

  explicit RepeatFilter(size_t max_topics = 32) : max_topics_(max_topics) {}

  Answer Ask(const std::string& topic, Time now);

 private:
  size_t max_topics_;
  std::map<std::string, Time> recent_;
  std::optional<Time> overflowed_;
};

}  // namespace gputally
