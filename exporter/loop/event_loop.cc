#include "loop/event_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <mutex>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include "base/log.h"

namespace gputally {
namespace {

int Checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

template <typename Callback, typename... Args>
void Guarded(const Callback& callback, Args... args) {
  try {
    callback(args...);
  } catch (const std::exception& error) {
    log::Error("internal error: {}", error.what());
  }
}

}  // namespace

struct EventLoop::Inbox {
  UniqueFd wake_up{Checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")};
  std::mutex mutex;
  std::vector<Task> tasks;

  std::vector<Task> Take() {
    eventfd_t count = 0;
    eventfd_read(wake_up.get(), &count);
    const std::scoped_lock lock(mutex);
    return std::exchange(tasks, {});
  }
};

EventLoop::Watch::Watch(EventLoop& loop, int fd, uint32_t events,
                        std::function<void(uint32_t)> callback)
    : loop_(loop), fd_(fd), events_(events), id_(loop.next_id_++) {
  epoll_event event{.events = events, .data = {.u64 = id_}};
  Checked(epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_ADD, fd_, &event), "epoll_ctl");
  loop_.callbacks_[id_] = std::make_shared<std::function<void(uint32_t)>>(std::move(callback));
}

EventLoop::Watch::~Watch() {
  epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr);
  loop_.callbacks_.erase(id_);
}

void EventLoop::Watch::SetEvents(uint32_t events) {
  if (std::exchange(events_, events) == events) return;
  epoll_event event{.events = events, .data = {.u64 = id_}};
  Checked(epoll_ctl(loop_.epoll_.get(), EPOLL_CTL_MOD, fd_, &event), "epoll_ctl");
}

void EventLoop::Timer::At(Time time) {
  Cancel();
  entry_ = loop_.timers_.emplace(time, this);
}

void EventLoop::Timer::Within(Duration delay) {
  const Time time = loop_.now() + delay;
  if (!entry_ || time < (*entry_)->first) At(time);
}

void EventLoop::Timer::Cancel() {
  if (entry_) loop_.timers_.erase(*entry_);
  entry_.reset();
}

EventLoop::EventLoop(std::function<Moment()> clock)
    : clock_(std::move(clock)),
      epoll_(Checked(epoll_create1(EPOLL_CLOEXEC), "epoll_create1")),
      inbox_(std::make_shared<Inbox>()) {
  inbox_watch_.emplace(*this, inbox_->wake_up.get(), EPOLLIN, [this](uint32_t) {
    for (const Task& task : inbox_->Take()) Guarded(task);
  });
}

std::function<void(EventLoop::Task)> EventLoop::Poster() const {
  return [inbox = inbox_](Task task) {
    {
      const std::scoped_lock lock(inbox->mutex);
      inbox->tasks.push_back(std::move(task));
    }
    eventfd_write(inbox->wake_up.get(), 1);
  };
}

void EventLoop::RunUntil(const std::function<bool()>& done, Time deadline) {
  while (!done() && now() < deadline) {
    const Time start = now();
    const Time wake = std::min({timers_.empty() ? Time::max() : timers_.begin()->first, deadline,
                                start + std::chrono::hours(1)});
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::max(wake, start) - start);
    epoll_event events[64];
    const int count =
        epoll_wait(epoll_.get(), events, std::size(events), static_cast<int>(wait.count()));
    // Read input before firing timers. Otherwise, after a stall, a child would time out while its
    // reports lie unread.
    if (count < 0 && errno == EINTR) continue;
    for (const epoll_event& event : std::span(events, Checked(count, "epoll_wait"))) {
      const uint64_t id = event.data.u64;
      const auto entry = callbacks_.find(id);
      if (entry == callbacks_.end()) continue;
      const auto callback = entry->second;
      Guarded(*callback, event.events);
    }
    FireTimers();
  }
}

void EventLoop::FireTimers() {
  const Time start = now();
  while (!timers_.empty() && timers_.begin()->first <= start) {
    Timer& timer = *timers_.begin()->second;
    timer.Cancel();
    const Task callback = timer.callback_;
    Guarded(callback);
  }
}

}  // namespace gputally
