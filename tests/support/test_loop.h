#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <thread>

#include "loop/event_loop.h"
#include "support/eventually.h"

namespace gputally {

// Runs the loop until `condition` holds. False if it still does not after kPatience of real time.
[[nodiscard]] inline bool RunLoopUntil(EventLoop& loop, const std::function<bool()>& condition) {
  const Time deadline = Clock::now() + kPatience;
  bool holds = false;
  loop.RunUntil([&, post = loop.Poster()] {
    holds = condition();
    // Keeps the loop from sleeping, since the condition may depend on another thread.
    post([] { std::this_thread::sleep_for(std::chrono::microseconds(100)); });
    return holds || Clock::now() > deadline;
  });
  return holds;
}

// A loop whose time stands still, except in Advance.
class TestLoop : public EventLoop {
 public:
  explicit TestLoop(Moment start = Now())
      : TestLoop(start, std::make_shared<std::atomic<Duration>>()) {}

  // Also fires the timers that are due by then.
  void Advance(Duration time) {
    *elapsed_ = elapsed_->load() + time;
    bool fired = false;
    Timer last(*this, [&] { fired = true; });
    last.After({});
    RunUntil([&] { return fired; });
  }

  [[nodiscard]] bool Until(const std::function<bool()>& condition) {
    return RunLoopUntil(*this, condition);
  }

 private:
  TestLoop(Moment start, const std::shared_ptr<std::atomic<Duration>>& elapsed)
      : EventLoop([start, elapsed] {
          const Duration time = *elapsed;
          return Moment{start.steady + time, start.wall + time};
        }),
        elapsed_(elapsed) {}

  std::shared_ptr<std::atomic<Duration>> elapsed_;
};

}  // namespace gputally
