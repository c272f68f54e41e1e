#pragma once

#include <stdexcept>
#include <string>
#include <vector>
#include "base/unique_fd.h"
#include "model/devices/kernel_event.h"

namespace gputally {

// Reads NVIDIA's records from /dev/kmsg, or from a FIFO or a file with such records, one a line.
// It starts at the oldest record. Not thread-safe.
class KernelLog {
 public:
  // `inherited` is the log as the service manager opened it, if it did. Nothing is opened yet.
  KernelLog(std::string path, UniqueFd inherited);

  // Waits until there are events, or until the deadline. The first call returns the whole backlog,
  // and does not wait. Throws std::runtime_error with the cause and what will be missed; a later
  // call tries again.
  std::vector<KernelEvent> Read(Time deadline);

 private:
  std::string path_;
  UniqueFd log_;
};

// The descriptor for `path` that systemd passed to this process, if any. Call it once, at the start.
UniqueFd InheritedKernelLog(const std::string& path);

}  // namespace gputally
