#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "base/log_throttle.h"
#include "model/health/event.h"
#include "model/health/xid.h"

namespace gputally {

// Logs events, and keeps a storm of them out of the log and the store. Each kind of event about
// each GPU has limits of its own, so a flood of one kind crowds out no other.
class EventLog {
 public:
  // Returns whether the event is to be stored.
  bool Take(const Event& event, Time now);

 private:
  struct Limits {
    LogThrottle logged{33, std::chrono::minutes(1)};
    LogThrottle stored{60, std::chrono::minutes(1)};
  };

  std::map<std::tuple<std::optional<int>, std::string, XidCause>, Limits> limits_;
};

}  // namespace gputally
