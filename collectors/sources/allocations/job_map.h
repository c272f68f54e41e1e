#pragma once

#include <string>
#include <vector>

#include "model/accounting/allocation.h"

namespace gputally {

struct JobMap {
  std::vector<Allocation> allocations;  // Their GPUs go by the files' names.
  std::string failure;                  // What was left out, and why.
  WallTime changed;                     // When the folder or one of its files last did.
};

// Reads a folder with a file for each GPU, and in it a line for each holder; docs/owners.md has the
// format. May block. Throws std::runtime_error if the folder cannot be listed.
JobMap ReadJobMap(const std::string& directory, WallTime now);

}  // namespace gputally
