#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "loop/backoff.h"
#include "loop/event_loop.h"
#include "loop/off_loop.h"

namespace gputally {

// Keeps something on the disk current, one write at a time, without making the loop wait. Changes
// that come during a write share the next one. A write that fails is tried again.
class BackgroundWriter {
 public:
  struct Timing {
    Duration reply_timeout;  // How long AfterWriting waits.
    Duration overdue;        // When a write that has not ended is reported as failing.
    Duration slowest_retry;
  };

  // What AfterWriting gives when its time is up.
  static constexpr std::string_view kNoAnswer = "the disk does not answer";

  // `prepare` runs on the loop, and returns the write, as work for OffLoop. `on_result` hears of
  // each write that has ended or is overdue.
  BackgroundWriter(EventLoop& loop, Timing timing, std::function<std::function<void()>()> prepare,
                   OffLoop::Then on_result);

  // Call when there is something new to write.
  void Write();
  // Calls `then` once all changes so far are written, or with why they are not. Calls keep their
  // order.
  void AfterWriting(OffLoop::Then then);

  bool current() const { return written_ == changes_; }
  // Whether the latest write that has ended failed.
  bool failing() const { return failing_; }

 private:
  struct Waiter {
    uint64_t changes;
    Time deadline;
    OffLoop::Then then;
  };

  struct Prepared {
    std::shared_ptr<std::function<void()>> work;
    uint64_t changes;
  };

  void Start();
  void Finish(uint64_t changes, const std::string& failure);
  // Answers those who wait for no more than `changes`, and those whose time is up.
  void Answer(uint64_t changes, const std::string& failure);

  EventLoop& loop_;
  Timing timing_;
  std::function<std::function<void()>()> prepare_;
  OffLoop::Then on_result_;
  uint64_t changes_ = 0;
  uint64_t written_ = 0;
  std::optional<Prepared> next_;
  bool writing_ = false;
  bool failing_ = false;
  std::deque<Waiter> waiters_;
  Backoff retry_;
  OffLoop thread_;
  EventLoop::Timer start_;
  EventLoop::Timer reply_deadline_;
};

}  // namespace gputally
