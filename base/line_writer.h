#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace gputally {

// Writes lines to a descriptor, in order, on a thread of its own, so that no caller waits for the
// reader. O_NONBLOCK is no substitute: it would also apply to every process that shares the
// descriptor, and files ignore it. Thread-safe.
class LineWriter {
 public:
  // Makes the line that stands in for `count` dropped ones. Called on the writer's thread.
  using GapNotice = std::function<std::string(uint64_t count)>;

  // `max_waiting` is at least 1. Throws std::system_error if the thread cannot be started.
  LineWriter(int fd, size_t max_waiting, GapNotice gap_notice);
  LineWriter(const LineWriter&) = delete;
  LineWriter& operator=(const LineWriter&) = delete;
  // Does not wait: the thread ends once it has written what is left.
  ~LineWriter();

  // `line` has its newline. It is dropped if max_waiting lines wait, or if writing it fails.
  // A minor line is dropped once half as many wait, so that a flood of them crowds out no other.
  void Write(std::string line, bool minor = false);

  // Waits until no line is left. False if some still are after `timeout`.
  bool Flush(std::chrono::milliseconds timeout);

  uint64_t dropped() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gputally
