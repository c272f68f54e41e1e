#pragma once

#include <sys/stat.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/log_throttle.h"
#include "base/unique_fd.h"
#include "model/health/kernel_event.h"

namespace gputally {

// Reads NVIDIA's records from /dev/kmsg, or from a FIFO or a file with such records, one a line.
// It starts at the oldest record. Not thread-safe.
class KernelLog {
 public:
  // `inherited` is the log as the service manager opened it, if it did. Nothing is opened yet.
  KernelLog(std::string path, UniqueFd inherited);

  // Waits until there are events, or until the deadline. The first call returns the whole backlog,
  // and does not wait. Throws std::runtime_error with the cause and what will be missed; a later
  // call tries again. A backlog larger than any kernel's takes several calls.
  std::vector<KernelEvent> Read(Time deadline);

 private:
  enum class Progress { kMore, kWouldBlock, kAtEnd };

  [[noreturn]] void Fail(int error_number) const;
  void Open();
  void ForgetPlace();
  bool WasReplaced() const;
  void RewindIfRewritten();
  std::vector<KernelEvent> ReadBacklog(Time deadline);
  Progress ReadOnce(std::vector<KernelEvent>& events);
  void TakeLines(std::string_view bytes, std::vector<KernelEvent>& events);

  std::string path_;
  UniqueFd inherited_;  // Until the first call.
  UniqueFd log_;
  struct stat file_ = {};  // As it was when opened.
  bool in_backlog_ = true;
  const Time created_ = Clock::now();
  std::optional<bool> is_relayed_;  // Nothing until the first line.
  off_t offset_ = 0;
  std::string head_;  // The first bytes that were read, to tell when a file has been rewritten.
  std::string line_;  // The line that has not ended yet.
  LogThrottle overrun_{1, std::chrono::minutes(10)};
};

// The descriptor for `path` that systemd passed to this process, if any. Call it once, at the
// start.
UniqueFd InheritedKernelLog(const std::string& path);

}  // namespace gputally
