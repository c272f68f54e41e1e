#pragma once

#include <chrono>

#include "model/time.h"

namespace gputally {

// Seconds since the Unix epoch.
inline double WallSeconds() { return Seconds(std::chrono::system_clock::now().time_since_epoch()); }

}  // namespace gputally
