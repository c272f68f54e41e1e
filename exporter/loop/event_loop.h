#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/unique_fd.h"
#include "loop/now.h"
#include "model/time.h"

namespace gputally {

// Calls back, on the thread that runs it, when a descriptor is ready or a time has come. A callback
// must not block. It may destroy its own Watch or Timer; an exception from it is logged.
class EventLoop {
 public:
  using Task = std::function<void()>;

  // Lives no longer than the descriptor is open. `events` are epoll's.
  class Watch {
   public:
    Watch(EventLoop& loop, int fd, uint32_t events, std::function<void(uint32_t)> callback);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    void SetEvents(uint32_t events);

   private:
    EventLoop& loop_;
    int fd_;
    uint32_t events_;
    uint64_t id_;
  };

  // Fires once for each time that it is set.
  class Timer {
   public:
    Timer(EventLoop& loop, Task callback) : loop_(loop), callback_(std::move(callback)) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() { Cancel(); }

    void At(Time time);
    void After(Duration delay) { At(loop_.now() + delay); }
    // Leaves it alone if it is set to fire sooner.
    void Within(Duration delay);
    void Cancel();

   private:
    friend EventLoop;

    EventLoop& loop_;
    Task callback_;
    std::optional<std::multimap<Time, Timer*>::iterator> entry_;
  };

  // `clock` must be thread-safe.
  explicit EventLoop(std::function<Moment()> clock = Now);

  // The time, for all that runs on the loop. Any thread may ask.
  Moment moment() const { return clock_(); }
  Time now() const { return clock_().steady; }

  // A way for any thread to have a task run on the loop. It may outlive the loop.
  std::function<void(Task)> Poster() const;

  void RunUntil(const std::function<bool()>& done, Time deadline = Time::max());

 private:
  struct Inbox;

  void FireTimers();

  std::function<Moment()> clock_;
  UniqueFd epoll_;
  uint64_t next_id_ = 0;
  std::map<uint64_t, std::shared_ptr<std::function<void(uint32_t)>>> callbacks_;
  std::multimap<Time, Timer*> timers_;
  std::shared_ptr<Inbox> inbox_;
  std::optional<Watch> inbox_watch_;
};

}  // namespace gputally
