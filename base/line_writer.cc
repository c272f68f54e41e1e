#include "base/line_writer.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>

#include "base/signals_blocked.h"

namespace gputally {
namespace {

// Waits for room even if another process has made the shared descriptor non-blocking.
bool WritePatiently(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(fd, bytes.data(), bytes.size());
    if (written > 0) {
      bytes.remove_prefix(written);
    } else if (written < 0 && (errno == EAGAIN || errno == EINTR)) {
      pollfd room{.fd = fd, .events = POLLOUT};
      poll(&room, 1, -1);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

struct LineWriter::State {
  struct Entry {
    std::string line;
    uint64_t dropped_after = 0;
  };

  void Run() {
    pthread_setname_np(pthread_self(), "log");
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [this] { return closed || !waiting.empty(); });
      if (waiting.empty()) return;
      const Entry entry = std::move(waiting.front());
      waiting.pop_front();
      writing = true;
      lock.unlock();
      Write(entry);
      lock.lock();
      writing = false;
      changed.notify_all();
    }
  }

  void Write(const Entry& entry) {
    ReportGap();
    if (!WritePatiently(fd, entry.line)) {
      ++dropped;
      ++unreported;
    }
    unreported += entry.dropped_after;
    ReportGap();
  }

  void ReportGap() {
    if (unreported > 0 && WritePatiently(fd, gap_notice(unreported))) unreported = 0;
  }

  int fd = -1;
  size_t max_waiting = 0;
  GapNotice gap_notice;
  std::atomic<uint64_t> dropped = 0;
  uint64_t unreported = 0;  // Only the writer's thread uses it.

  std::mutex mutex;  // For all below. Never held during a write.
  std::condition_variable changed;
  std::deque<Entry> waiting;
  bool writing = false;
  bool closed = false;
};

LineWriter::LineWriter(int fd, size_t max_waiting, GapNotice gap_notice)
    : state_(std::make_shared<State>()) {
  state_->fd = fd;
  state_->max_waiting = max_waiting;
  state_->gap_notice = std::move(gap_notice);
  const SignalsBlocked blocked;
  std::thread(&State::Run, state_).detach();
}

LineWriter::~LineWriter() {
  const std::scoped_lock lock(state_->mutex);
  state_->closed = true;
  state_->changed.notify_all();
}

void LineWriter::Write(std::string line, bool minor) {
  const std::scoped_lock lock(state_->mutex);
  if (state_->waiting.size() >= (minor ? (state_->max_waiting + 1) / 2 : state_->max_waiting)) {
    ++state_->waiting.back().dropped_after;
    ++state_->dropped;
    return;
  }
  state_->waiting.push_back({std::move(line)});
  state_->changed.notify_all();
}

bool LineWriter::Flush(std::chrono::milliseconds timeout) {
  std::unique_lock lock(state_->mutex);
  return state_->changed.wait_for(lock, timeout,
                                  [this] { return state_->waiting.empty() && !state_->writing; });
}

uint64_t LineWriter::dropped() const { return state_->dropped; }

}  // namespace gputally
