#include "base/log_throttle.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr LogThrottle::Clock::time_point kStart{1h};

TEST(LogThrottle, WritesAFewLinesAPeriodAndCountsTheRest) {
  LogThrottle throttle(5, 1min);
  testing::internal::CaptureStderr();
  for (int i = 0; i < 100; ++i) throttle.Warning(kStart + i * 1ms, "early");
  throttle.Warning(kStart + 1min, "late");
  const std::string lines = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::ranges::count(lines, '\n'), 5 + 1);
  EXPECT_THAT(lines, testing::EndsWith("late (95 earlier messages were not logged)\n"));
}

TEST(LogThrottle, ATopicThatRepeatsLeavesRoomForOthers) {
  LogThrottle throttle(2, 1min);
  EXPECT_TRUE(throttle.Allows(kStart, "a"));
  for (int i = 0; i < 10; ++i) EXPECT_FALSE(throttle.Allows(kStart + 1s, "a"));
  EXPECT_FALSE(throttle.exhausted());
  EXPECT_TRUE(throttle.Allows(kStart + 2s, "b"));
  EXPECT_TRUE(throttle.exhausted());
  EXPECT_FALSE(throttle.Allows(kStart + 3s, "c"));
  EXPECT_TRUE(throttle.Allows(kStart + 1min, "a"));
}

}  // namespace
}  // namespace gputally
