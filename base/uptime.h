#pragma once

#include <chrono>
#include <ctime>

namespace gputally {

// The time since the boot, as /proc/uptime has it. Setting the wall clock does not change it.
inline std::chrono::microseconds Uptime() {
  timespec time{};
  clock_gettime(CLOCK_BOOTTIME, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_nsec / 1000);
}

}  // namespace gputally
