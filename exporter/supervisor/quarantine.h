#pragma once

#include <map>
#include <optional>

#include "loop/backoff.h"
#include "model/time.h"

namespace gputally {

// Keeps the driver child away from a GPU that crashes it again and again, so that the other GPUs
// can be read. The GPU is tried again ever more seldom. GPUs go by their index.
class Quarantine {
 public:
  static constexpr int kCrashesInARow = 3;

  // Every call about a GPU is made within one `slow_pace`.
  explicit Quarantine(Duration slow_pace) : slow_pace_(slow_pace) {}

  // Returns for how long the GPU is to be left alone, if it is. The child was started at `started`.
  std::optional<Duration> OnCrash(int index, Time started, Time now);
  // For when an index may have come to mean another GPU, or an operator wants a fresh try.
  void Clear() { records_.clear(); }

  // Until when, for each GPU that is to be left alone now.
  std::map<int, Time> At(Time now) const;

 private:
  struct Record {
    Backoff length;
    int crashes = 0;
    Time until;
  };

  Duration slow_pace_;
  std::map<int, Record> records_;
};

}  // namespace gputally
