#pragma once

#include <chrono>

namespace gputally {

// On Linux this clock is the same in every process.
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
using Duration = std::chrono::microseconds;
using WallTime = std::chrono::sys_time<Duration>;

// One instant by both clocks. Lengths are measured by the steady one, since the wall clock can be
// set; the wall clock only dates what is published or stored.
struct Moment {
  Time steady;
  WallTime wall;

  WallTime WallAt(Time time) const { return wall + std::chrono::round<Duration>(time - steady); }
  Time SteadyAt(WallTime time) const { return steady + (time - wall); }
};

struct Interval {
  WallTime from;
  WallTime to;
};

constexpr double Seconds(std::chrono::duration<double> duration) { return duration.count(); }
constexpr double UnixSeconds(WallTime time) { return Seconds(time.time_since_epoch()); }

constexpr WallTime FromUnixSeconds(double seconds) {
  return WallTime(std::chrono::round<Duration>(std::chrono::duration<double>(seconds)));
}

// The first time after `now` that is a whole number of periods after `epoch`.
constexpr Time NextOnGrid(Time epoch, Duration period, Time now) {
  return epoch + ((now - epoch) / period + 1) * period;
}

}  // namespace gputally
