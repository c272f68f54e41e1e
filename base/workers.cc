#include "base/workers.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "base/log.h"

namespace gputally {

struct Workers::State {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> waiting;
  size_t max_waiting = 0;
  int threads_left = 0;
  size_t idle = 0;
  bool stopped = false;
  bool starting_fails = false;
};

Workers::Workers(int max_threads, size_t max_waiting) : state_(std::make_shared<State>()) {
  state_->threads_left = max_threads;
  state_->max_waiting = max_waiting;
}

Workers::~Workers() {
  const std::scoped_lock lock(state_->mutex);
  state_->stopped = true;
  state_->changed.notify_all();
}

bool Workers::Run(std::function<void()> task) {
  {
    const std::scoped_lock lock(state_->mutex);
    if (state_->waiting.size() >= state_->max_waiting) return false;
    const bool needs_thread = state_->waiting.size() >= state_->idle && state_->threads_left > 0;
    if (needs_thread && !StartThread()) return false;
    state_->waiting.push_back(std::move(task));
  }
  state_->changed.notify_one();
  return true;
}

bool Workers::StartThread() {
  try {
    std::thread(Work, state_).detach();
  } catch (const std::system_error& error) {
    if (!std::exchange(state_->starting_fails, true)) {
      log::Warning("cannot start a thread: {}; is a limit on processes or tasks reached?",
                   error.what());
    }
    return false;
  }
  state_->starting_fails = false;
  --state_->threads_left;
  ++state_->idle;
  return true;
}

void Workers::Work(const std::shared_ptr<State>& state) {
  std::unique_lock lock(state->mutex);
  while (true) {
    state->changed.wait(lock, [&] { return state->stopped || !state->waiting.empty(); });
    if (state->stopped) return;
    std::function<void()> task = std::move(state->waiting.front());
    state->waiting.pop_front();
    --state->idle;
    lock.unlock();
    try {
      task();
    } catch (const std::exception& error) {
      log::Error("a background read failed: {}", error.what());
    }
    task = nullptr;
    lock.lock();
    ++state->idle;
  }
}

}  // namespace gputally
