#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace gputally {

// Whether a missing test dependency is a failure, as it is in CI.
inline bool AllTestsAreRequired() {
  const char* value = std::getenv("GPUTALLY_TEST_REQUIRE_ALL");
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace gputally

// Unless `condition` holds, ends the test as skipped with the reason; or as failed, if the
// environment has GPUTALLY_TEST_REQUIRE_ALL=1.
#define REQUIRE_OR_SKIP(condition, reason)                     \
  do {                                                         \
    if (condition) break;                                      \
    if (::gputally::AllTestsAreRequired()) FAIL() << (reason); \
    GTEST_SKIP() << (reason);                                  \
  } while (false)

// Begins a test that acts as other users.
#define REQUIRE_ROOT() REQUIRE_OR_SKIP(geteuid() == 0, "only root can act as other users")
