#pragma once

#include <mutex>
#include <string>
#include <thread>

#include "base/unique_fd.h"

namespace gputally {

// A pipe for a child's output, whose reader can be made to stop. Thread-safe.
class BlockablePipe {
 public:
  BlockablePipe();

  // A blocking descriptor, for the child.
  int write_end() const { return write_end_.get(); }

  // Stops reading, and fills the pipe with empty lines, so that the very next write blocks.
  void Block();
  void Unblock();

  // All that has come through so far, less empty lines.
  std::string text();

 private:
  void Drain();

  UniqueFd read_end_;
  UniqueFd write_end_;
  std::mutex mutex_;
  std::string text_;
  bool blocked_ = false;
  std::jthread reader_;
};

}  // namespace gputally
