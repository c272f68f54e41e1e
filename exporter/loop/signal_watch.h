#pragma once

#include <functional>

#include "base/unique_fd.h"
#include "loop/event_loop.h"

namespace gputally {

// Calls back on the loop for SIGTERM, SIGINT and SIGHUP, which no longer end the process. Make it
// before any worker thread starts, so that all inherit the mask.
class SignalWatch {
 public:
  SignalWatch(EventLoop& loop, std::function<void(int signal)> callback);

  // Lets those signals end the process again.
  static void Release();

 private:
  UniqueFd signals_;
  EventLoop::Watch watch_;
};

}  // namespace gputally
