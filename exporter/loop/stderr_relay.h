#pragma once

#include <optional>
#include <string>

#include "base/unique_fd.h"
#include "loop/event_loop.h"

namespace gputally {

// Carries a child's stderr into this process's log, line by line. A child that shared our stderr
// would stall with it, if only in a library's own printf.
class StderrRelay {
 public:
  // Throws std::system_error.
  StderrRelay(EventLoop& loop, std::string child_name);

  // The end for the child's stderr. Call it once.
  UniqueFd TakeWriteEnd() { return std::move(write_end_); }

  // Logs what a child that has ended left unread, with or without a last newline.
  void Finish();

 private:
  void Read(size_t max_bytes);

  std::string child_name_;
  UniqueFd read_end_;
  UniqueFd write_end_;
  std::optional<EventLoop::Watch> watch_;
  std::string line_;
};

}  // namespace gputally
