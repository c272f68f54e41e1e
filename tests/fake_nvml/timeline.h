#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace gputally::fake {

// Microseconds on the wall clock.
inline int64_t Now() {
  using std::chrono::microseconds;
  return duration_cast<microseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// A level that changes over time, and its exact integral. It remembers its last kChanges changes,
// and is valid when all its bytes are zero.
template <unsigned kChanges>
class Timeline {
 public:
  // With a cycle, the level holds for the first `on` microseconds of each, and is 0 for the rest.
  void Set(int64_t now, double level, int64_t on = 0, int64_t cycle = 0) {
    const Change change{now, Integral(now), level, on, cycle};
    changes_[count_++ % kChanges] = change;
  }

  // In level-seconds.
  double Integral(int64_t time) const {
    if (count_ == 0) return 0;
    const uint64_t oldest = count_ - std::min<uint64_t>(count_, kChanges);
    uint64_t index = count_ - 1;
    while (index > oldest && changes_[index % kChanges].time > time) --index;
    const Change change = changes_[index % kChanges];
    int64_t active = std::max<int64_t>(0, time - change.time);
    if (change.cycle > 0) {
      active = active / change.cycle * change.on + std::min(active % change.cycle, change.on);
    }
    return change.integral + change.level * static_cast<double>(active) / 1e6;
  }

  double Mean(int64_t from, int64_t to) const {
    return (Integral(to) - Integral(from)) * 1e6 / static_cast<double>(to - from);
  }

  double level() const { return changes_[(count_ - 1) % kChanges].level; }

 private:
  struct Change {
    int64_t time;
    double integral;
    double level;
    int64_t on;
    int64_t cycle;
  };

  uint64_t count_;
  Change changes_[kChanges];
};

}  // namespace gputally::fake
