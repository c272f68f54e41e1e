#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "model/health/event.h"

namespace gputally {

// Turns a flood of Xids or SXids into few events. Repeats are those with the same text, GPU and
// owners. The first passes at once. The rest are summed up in one event after a minute, then after
// two, and so on up to an hour. Not thread-safe.
class EventFolder {
 public:
  // Call at every interval, even with no events, so that the sums come out.
  std::vector<Event> Fold(std::vector<Event> events, Time now);

  // For the sums that are yet to come out.
  void ForgetUser(const std::string& user);

 private:
  struct Run {
    Event latest;
    int64_t untold = 0;
    Duration wait{0};
    Time due;
    std::optional<size_t> first;  // Its place in what the present call returns.
  };
  using Key = std::tuple<std::string, std::string, std::string, std::vector<Owner>>;

  std::map<Key, Run> runs_;
};

}  // namespace gputally
