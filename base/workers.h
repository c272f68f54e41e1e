#pragma once

#include <functional>
#include <memory>

namespace gputally {

// Runs tasks that may block for ever, such as a read of /proc or a user look-up, so that their
// caller does not. Threads start on demand and are never joined: a task must own all that it
// uses. Thread-safe.
class Workers {
 public:
  Workers(int max_threads, size_t max_waiting);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  // Drops the waiting tasks; running ones finish on their own.
  ~Workers();

  // False, and the task is dropped, if max_waiting tasks already wait for a thread, or if the task
  // needs a new thread and none can be started: the busy ones may never come back for it.
  bool Run(std::function<void()> task);

 private:
  struct State;
  bool StartThread();  // With the mutex held.
  static void Work(const std::shared_ptr<State>& state);

  std::shared_ptr<State> state_;
};

}  // namespace gputally
