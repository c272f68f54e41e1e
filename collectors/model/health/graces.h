#pragma once

#include <algorithm>
#include <chrono>

#include "model/time.h"

namespace gputally {

// How long something may be wrong before it is a fault. Until then it may be planned, or may pass.
struct Graces {
  Duration brief{0};     // For a GPU that has stopped answering, or whose calls fail.
  Duration silence{0};   // For a new driver child to hear from every GPU.
  Duration outage{0};    // For the driver to come back.
  Duration links{0};     // For an NVLink to come back.
  Duration start_up{0};  // For the fabric and its links to come up, and for throttling to end.
  Duration stall{0};     // For a GPU that is busy but does nothing, which is never a fault.
  Duration idle{0};      // For one that is held and idle, likewise.

  static Graces For(Duration interval, Duration timeout, Duration slow_pace) {
    return {.brief = std::max<Duration>(2 * interval, std::chrono::seconds(1)),
            .silence = interval + timeout,
            .outage = 2 * std::max(slow_pace, interval + timeout),
            .links = 2 * slow_pace,
            .start_up = 10 * slow_pace,
            .stall = 6 * interval,
            .idle = std::min<Duration>(12 * interval, std::chrono::minutes(1))};
  }
};

}  // namespace gputally
