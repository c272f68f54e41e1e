#pragma once

#include <cstdlib>
#include <string>

namespace gputally {

// Returns `own_path`, unless GPUTALLY_TEST_BUILD names another build directory; then the file at
// `relative_path` in that one. So one set of test programs can drive the daemon of every build.
inline std::string InTestedBuild(const char* relative_path, const char* own_path) {
  const char* build = std::getenv("GPUTALLY_TEST_BUILD");
  return build != nullptr ? std::string(build) + "/" + relative_path : own_path;
}

}  // namespace gputally
