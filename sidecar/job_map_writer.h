#pragma once

#include <chrono>
#include <string>

#include "sidecar/holders.h"

// The job map's folder. Files that are not named for a device are left alone. Both functions throw
// std::runtime_error.
namespace gputally {

// Makes the folder if need be, replaces each file in one step, and removes the other devices'.
// `refresh` is how soon the next call is due.
void WriteJobMap(const std::string& directory, const HolderLines& lines,
                 std::chrono::sys_seconds until, std::chrono::microseconds refresh);

// Removes the folder, which gputally reports as a source that is down. An empty one would say that
// no GPU is given to anyone.
void WithdrawJobMap(const std::string& directory);

}  // namespace gputally
