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

  Answer Ask(const std::string& topic, Time now);

 private:
  std::map<std::string, Time> recent_;
  std::optional<Time> overflowed_;
};

}  // namespace gputally
