#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "model/devices/event.h"
#include "model/devices/xid.h"
#include "supervisor/repeat_filter.h"

namespace gputally {

// Logs events, and keeps a storm of them out of the log and the store. Each kind of event about
// each GPU has limits of its own, so a flood of one kind crowds out no other.
class EventLog {
 public:
  // Returns whether the event is to be stored.
  bool Take(const Event& event, Time now);

 private:
  struct Limits {
    RepeatFilter lines;
    Time minute_began;
    int in_this_minute = 0;
  };

  std::map<std::tuple<std::optional<int>, std::string, XidCause>, Limits> limits_;
};

// Such as "GPU 3 (GPU-…): Xid 48: …; on it: ada slurm_job=501". It is not yet safe for a terminal.
std::string Describe(const Event& event);
// Such as "ada slurm_job=501".
std::string Describe(const Owner& owner);

}  // namespace gputally
