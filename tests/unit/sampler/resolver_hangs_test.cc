// What the resolver answers while a read of /proc or a look-up of a user hangs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <numeric>

#include "sampler/process_watch.h"
#include "support/eventually.h"
#include "unit/sampler/resolver_fixture.h"

namespace gputally {
namespace {

using ::testing::ElementsAre;

TEST_F(Resolver, AUserLookUpThatHangsGivesTheNumber) {
  timing_.wait_limit = kBrief;
  std::promise<void> release;
  const auto hung = std::make_shared<std::atomic<int>>();
  look_up_ = [hung, released = release.get_future().share(), next = look_up_](uid_t uid) {
    if (uid == 1200) {
      ++*hung;
      released.wait();
    }
    return next(uid);
  };
  Set(1, {});
  Set(2, {.uid = 1201});
  for (int round = 0; round < 5; ++round) {
    EXPECT_TRUE(
        Eventually([&] { return testing::Value(UsersOf({1, 2}), ElementsAre("1200", "bob")); }));
  }
  release.set_value();
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1).user == "ada"; }));
  EXPECT_EQ(*hung, 1);
}

TEST_F(Resolver, AReadThatHangsStallsOnlyItsPidInTheSameCall) {
  timing_.wait_limit = std::chrono::seconds(2);
  for (int pid = 1; pid <= 4; ++pid) Set(pid, {});
  Hang(1, "stat");
  Hang(2, "status");
  Hang(3, "cgroup");
  EXPECT_THAT(UsersOf({1, 2, 3, 4}), ElementsAre("unknown", "unknown", "unknown", "ada"));
}

TEST_F(Resolver, AKnownProcessKeepsItsIdentityAndOneThreadWhileItHangs) {
  timing_.wait_limit = kBrief;
  Set(1, {});
  ASSERT_TRUE(Eventually([&] { return OwnerOf(1).user == "ada"; }));
  Hang(1, "stat");
  const size_t before = Threads();
  for (int round = 0; round < 100; ++round) ASSERT_EQ(OwnerOf(1).user, "ada");
  Set(2, {.uid = 1201});
  EXPECT_TRUE(
      Eventually([&] { return testing::Value(UsersOf({1, 2}), ElementsAre("ada", "bob")); }));
  EXPECT_LT(Threads(), before + 10);
}

TEST_F(Resolver, APidThatChangedHandsAndHangsIsNotChargedToItsLastOwner) {
  timing_.wait_limit = kBrief;
  Set(1, {});
  ASSERT_TRUE(Eventually([&] { return OwnerOf(1).user == "ada"; }));
  Set(1, {.uid = 1201, .start_time = 101});
  Hang(1, "cgroup");
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1) == Owner::Unknown(); }));
}

TEST_F(Resolver, AParentThatHangsStallsNoneOfItsChildren) {
  timing_.wait_limit = kBrief;
  Set(1, {});
  Hang(1, "stat");
  std::vector<int> pids(size_t{2} * ProcessTable::kMaxThreads);
  std::iota(pids.begin(), pids.end(), 2);
  for (const int pid : pids) Set(pid, {.parent = 1});
  EXPECT_TRUE(Eventually([&] { return testing::Value(UsersOf(pids), testing::Each("ada")); }));
  for (const int pid : pids) Set(pid, {.uid = 1201, .start_time = 101, .parent = 1});
  EXPECT_TRUE(Eventually([&] { return testing::Value(UsersOf(pids), testing::Each("bob")); }));
}

TEST_F(Resolver, AnOwnerIsProvisionalOnlyWhileALookUpIsAwaited) {
  timing_.wait_limit = kBrief;
  std::promise<void> release;
  look_up_ = [released = release.get_future().share(), next = look_up_](uid_t uid) {
    if (uid == 1200) released.wait();
    return next(uid);
  };
  Set(1, {});
  Set(2, {.uid = 4321});
  Set(3, {});
  Hang(3, "status");
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1).user == "1200"; }));
  EXPECT_TRUE(Identify(1).provisional);
  EXPECT_TRUE(Identify(3).provisional);
  // A uid with no name, and a pid with no process, have had their answer.
  EXPECT_TRUE(Eventually([&] { return !Identify(2).provisional && !Identify(99).provisional; }));
  release.set_value();
  EXPECT_TRUE(Eventually([&] { return !Identify(1).provisional; }));
  EXPECT_EQ(OwnerOf(1).user, "ada");
}

TEST_F(Resolver, AProcessThatLeftBeforeItsNameCameIsReportedOnceMore) {
  timing_.wait_limit = kBrief;
  timing_.linger = kAtOnce;
  std::promise<void> release;
  look_up_ = [released = release.get_future().share(), next = look_up_](uid_t uid) {
    released.wait();
    return next(uid);
  };
  Set(1, {});
  ASSERT_TRUE(Eventually([&] { return OwnerOf(1).user == "1200"; }));
  ProcessWatch watch(&resolver(), root_ / "proc");
  Time now;
  watch.Observe(now, std::vector<GpuProcess>{{.pid = 1}}, 0, false);
  Remove("proc/1");
  std::vector<GpuProcess> report;
  const auto next_report = [&] {
    GpuReport next;
    watch.Fill(next, now, [](Usage&) {});
    report = next.usage.processes;
    return !report.empty();
  };
  // An empty list, and a second one, by which its last sample has come.
  for (int i = 0; i < 2; ++i)
    watch.Observe(now += std::chrono::seconds(2), std::vector<GpuProcess>(), 0, false);
  ASSERT_TRUE(next_report());
  EXPECT_FALSE(next_report());
  release.set_value();
  ASSERT_TRUE(Eventually(next_report));
  EXPECT_EQ(report.at(0).identity.owner.user, "ada");
  EXPECT_FALSE(report.at(0).running);
  EXPECT_FALSE(next_report());
}

}  // namespace
}  // namespace gputally
