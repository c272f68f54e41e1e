#pragma once

#include <chrono>

#include "model/time.h"

namespace gputally {

// How long what is known about owners is waited for, and trusted.
struct OwnerTiming {
  // The longest wait for /proc, and again for names. A slower answer serves a later call.
  Duration wait_limit = std::chrono::milliseconds(250);
  // A new process may yet be moved to its job's cgroup or change user, so for this long both are
  // read on every call. A new pod's log files are expected within the same time.
  Duration startup = std::chrono::seconds(5);
  // After that they are read this often, as is anything that is still not found.
  Duration refresh = std::chrono::seconds(30);
  // The driver lists a process for a while after it has left /proc.
  Duration linger = std::chrono::seconds(5);
  // The first wait before a name that was not found is looked for again.
  Duration retry = std::chrono::seconds(1);
};

}  // namespace gputally
