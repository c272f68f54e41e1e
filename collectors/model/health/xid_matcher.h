#pragma once

#include <map>

#include "model/time.h"

namespace gputally {

// Pairs up one GPU's Xids from NVML with those from the kernel log, so that an event which both
// report counts once. Not thread-safe.
class XidMatcher {
 public:
  enum class Origin { kNvml, kLog };
  enum class Sighting {
    kNew,
    kEcho,    // The other origin has reported it already.
    kRepeat,  // NVML sends this code once for each open channel.
  };

  Sighting See(int xid, Origin origin, Time now);

 private:
  struct Burst {
    Time last;
    int unmatched = 0;  // NVML's that the log has yet to report; below 0, the other way round.
  };

  std::map<int, Burst> bursts_;
};

}  // namespace gputally
