#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/workers.h"
#include "loop/event_loop.h"

namespace gputally {

// Does work that may block on other threads, and answers on the loop by a deadline. No callback is
// made once it has been destroyed.
class OffLoop {
 public:
  // `failure` is empty after a success.
  using Then = std::function<void(const std::string& failure)>;

  OffLoop(EventLoop& loop, int threads, size_t max_waiting)
      : loop_(loop), workers_(threads, max_waiting) {}

  // `work` throws to fail. It must own all that it uses, since it may never end. `then` is called
  // once: when the work has ended, or after `timeout`. Returns false, and makes no call, if too
  // much work waits or no thread can be started.
  [[nodiscard]] bool Run(std::function<void()> work, Duration timeout, Then then);
  // The same for a caller that must know when the work really ends: `on_end` is called only then,
  // and `on_timeout` before it if the work is late.
  [[nodiscard]] bool Run(std::function<void()> work, Duration timeout, Then on_timeout,
                         Then on_end);

 private:
  struct Pending {
    Pending(EventLoop& loop, EventLoop::Task on_timeout) : deadline(loop, std::move(on_timeout)) {}

    EventLoop::Timer deadline;
    Then on_end;
  };

  EventLoop& loop_;
  Workers workers_;
  uint64_t next_id_ = 0;
  // Shared so that an answer which comes after this object's end can tell.
  std::shared_ptr<std::map<uint64_t, Pending>> pending_ =
      std::make_shared<std::map<uint64_t, Pending>>();
};

}  // namespace gputally
