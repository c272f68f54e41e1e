#pragma once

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
  Backoff patience_;
  Time started_;
  Time last_life_;
};

}  // namespace gputally
