#pragma once

#include <string>
#include <vector>

#include "model/time.h"

namespace gputally {

// Runs a program, which is looked for on the PATH, and returns the first MiB of its output. It gets
// `variables` ("NAME=value") on top of our environment, and is killed after `limit`. Blocks. Throws
// std::runtime_error, with the program's own complaint, unless it ends with status 0.
std::string RunProgram(const std::vector<std::string>& arguments,
                       const std::vector<std::string>& variables, Duration limit);

}  // namespace gputally
