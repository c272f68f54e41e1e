#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/accounting/allocation.h"

namespace gputally {

// What is known of the times of a line.
struct LineTimes {
  WallTime written;                    // When its file last changed.
  std::optional<Duration> since_boot;  // When the GPU was given.
  std::optional<WallTime> until;
  std::optional<Duration> refresh;  // How often its writer writes it again.
};

struct JobMap {
  std::vector<Allocation> allocations;  // Their GPUs go by the files' names.
  std::vector<LineTimes> times;         // One for each allocation.
  std::set<std::string> lapsed_gpus;    // Those with a line that its writer has stopped renewing.
  std::string failure;                  // What was left out, and why.
  WallTime changed;                     // When the folder or one of its files last did.
};

// Reads a folder with a file for each GPU, and in it a line for each holder; docs/owners.md has the
// format. May block. Throws std::runtime_error if the folder cannot be listed.
JobMap ReadJobMap(const std::string& directory, WallTime now);

}  // namespace gputally
