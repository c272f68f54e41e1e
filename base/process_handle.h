#pragma once

#include "base/unique_fd.h"

namespace gputally {

// Tells when a process has ended. It is a pidfd, or, on a kernel that has none, as RHEL 8's, a
// timer at whose ticks the pid is looked up. There, a process that is not our child lasts until its
// parent has reaped it.
class ProcessHandle {
 public:
  ProcessHandle() = default;
  // False, with errno set, if it fails or there is no such process.
  explicit ProcessHandle(int pid);

  explicit operator bool() const { return static_cast<bool>(fd_); }
  // Becomes readable when it is time to ask HasEnded.
  int fd() const { return fd_.get(); }
  bool HasEnded() const;
  // Whether fd() tells of the end only at the next tick.
  bool is_polled() const { return polled_pid_ != 0; }

 private:
  UniqueFd fd_;
  int polled_pid_ = 0;
};

}  // namespace gputally
