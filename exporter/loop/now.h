#pragma once

#include <chrono>

#include "model/time.h"

namespace gputally {

inline WallTime WallNow() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

inline Moment Now() { return {Clock::now(), WallNow()}; }

}  // namespace gputally
