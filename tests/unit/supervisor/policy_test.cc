#include <gmock/gmock.h>

#include <chrono>
#include <map>
#include <optional>

#include "supervisor/child_policy.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using Kind = ChildPolicy::Silence::Kind;

struct Child : testing::Test {
  // Returns the wait before the next child.
  Duration Live(Duration life, bool list_changed) {
    policy.OnStart(now);
    policy.OnSignOfLife(now += life);
    return policy.NextDelay(list_changed, now);
  }

  ChildPolicy policy{5s, 10s, 30s};
  Time now{1h};
};

TEST_F(Child, ThatKeepsFailingIsRetriedEverLessOftenUpToTheSlowPace) {
  for (const int milliseconds :
       {100, 200, 400, 800, 1600, 3200, 6400, 12800, 25600, 30000, 30000}) {
    EXPECT_EQ(Live(1s, false), milliseconds * 1ms);
  }
  EXPECT_EQ(Live(61s, false), 100ms);
}

TEST_F(Child, EarnsNoBackOffByAChangedListUnlessItNeverWorked) {
  for (int i = 0; i < 10; ++i) EXPECT_EQ(Live(15s, true), 100ms);
  EXPECT_EQ(Live(10ms, true), 200ms);
  EXPECT_EQ(Live(10ms, true), 400ms);
}

TEST_F(Child, ThatIsSilentIsGivenUpAndTheNextGetsTwiceAsLong) {
  policy.OnStart(now);
  EXPECT_EQ(policy.CheckSilence(now + 14s).kind, Kind::kNone);
  EXPECT_EQ(policy.CheckSilence(now + 14s).next_check, now + 15s);
  EXPECT_EQ(policy.CheckSilence(now + 15s).kind, Kind::kGiveUp);
  policy.OnStart(now += 1min);
  EXPECT_EQ(policy.CheckSilence(now + 15s).kind, Kind::kHung);
  EXPECT_EQ(policy.CheckSilence(now + 30s).kind, Kind::kGiveUp);
}

TEST(Quarantine, BeginsWithTheThirdCrashInARowAndDoubles) {
  Quarantine quarantine(30s);
  Time now{1h};
  EXPECT_EQ(quarantine.OnCrash(2, now, now), std::nullopt);
  EXPECT_EQ(quarantine.OnCrash(2, now, now), std::nullopt);
  EXPECT_EQ(quarantine.OnCrash(1, now, now), std::nullopt);
  EXPECT_EQ(quarantine.OnCrash(2, now, now), 5min);
  EXPECT_EQ(quarantine.At(now), (std::map<int, Time>{{2, now + 5min}}));
  EXPECT_THAT(quarantine.At(now + 5min), testing::IsEmpty());
  EXPECT_EQ(quarantine.OnCrash(2, now, now + 5min), 10min);
}

TEST(Quarantine, IsNotEarnedByCrashesThatAreFarApart) {
  Quarantine quarantine(30s);
  for (Time start{1h}; start < Time(9h); start += 1h) {
    EXPECT_EQ(quarantine.OnCrash(0, start, start + 2min), std::nullopt);
  }
}

}  // namespace
}  // namespace gputally
