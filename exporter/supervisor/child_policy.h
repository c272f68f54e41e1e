#pragma once

#include <map>
#include <optional>

#include "loop/backoff.h"
#include "model/time.h"

namespace gputally {

// When a silent driver child is hung, when to give it up, and how soon to start the next.
class ChildPolicy {
 public:
  struct Silence {
    enum class Kind { kNone, kHung, kGiveUp };
    Kind kind = Kind::kNone;
    Time next_check;
  };

  ChildPolicy(Duration interval, Duration timeout, Duration slow_pace);

  void OnStart(Time now) { started_ = last_life_ = now; }
  void OnSignOfLife(Time now) { last_life_ = now; }
  Silence CheckSilence(Time now);

  // The wait before the next child. It doubles while children fail soon after their start. A child
  // that worked until the driver's list of GPUs changed has not failed.
  Duration NextDelay(bool list_changed, Time now);
  void ForgetFailures() { restart_delay_.Reset(); }

  Time started() const { return started_; }
  // How long the child, or one GPU, may be silent.
  Duration silence_limit() const { return silence_limit_; }

 private:
  Duration interval_;
  Duration slow_pace_;
  Duration silence_limit_;
  Backoff restart_delay_;
  // A large node can take longer to initialize than the timeout, so each hang buys more time.
  Backoff give_up_after_;
  Time started_;
  Time last_life_;
};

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
