#include "support/thread_limit.h"

#include <gtest/gtest.h>

#include <iostream>

#include "http/server.h"
#include "support/require.h"

namespace gputally {
namespace {

[[noreturn]] void StartServerWithin(rlim_t threads) {
  if (!BecomeUser(UnusedUid()) || !LimitThreads(threads)) _exit(2);
  try {
    const HttpServer server({.listen_address = "127.0.0.1:0"},
                            [](const auto&) { return TextResponse(200, "ok"); });
  } catch (const std::runtime_error& error) {
    std::cerr << error.what() << '\n';
    _exit(1);
  }
  _exit(0);
}

TEST(ThreadLimitDeathTest, TheServerStartsWholeOrSaysWhyNot) {
  REQUIRE_ROOT();
  // Room for no worker, for some, and for all 32 but not for the thread that accepts.
  for (const rlim_t threads : {1, 10, 33}) {
    EXPECT_EXIT(StartServerWithin(threads), testing::ExitedWithCode(1),
                "cannot start the HTTP server's threads")
        << threads;
  }
  EXPECT_EXIT(StartServerWithin(40), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gputally
