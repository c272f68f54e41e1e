// How the resolver follows a process, from its start to its exit.

#include "sampler/owners/resolver.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <numeric>
#include <thread>

#include "base/file.h"
#include "base/unique_fd.h"
#include "support/eventually.h"
#include "support/spelling.h"
#include "unit/sampler/resolver_fixture.h"

namespace gputally {
namespace {

using ::testing::ElementsAre;

TEST_F(Resolver, AnswersInOrderWithTheRealUser) {
  Set(1, {});
  Set(2, {.uid = 4'000'000'000});
  Set(3, {.uid = 7});
  Set(4, {.uid = 8});
  EXPECT_THAT(UsersOf({2, 1, 99, 1, 3, 4, -1}),
              ElementsAre("4000000000", "ada", "unknown", "ada", "7", "8", "unknown"));
  EXPECT_TRUE(Identify(99).lineage.empty());
}

TEST_F(Resolver, StartsNoThreadForAnEmptyList) {
  const size_t before = Threads();
  EXPECT_TRUE(UsersOf({}).empty());
  EXPECT_LE(Threads(), before);
}

TEST_F(Resolver, KnowsThisProcessFromTheRealProc) {
  OwnerResolver real({.procfs = "/proc"}, timing_);
  const ProcessIdentity self = real.Resolve(std::vector{getpid()}).at(0);
  EXPECT_EQ(self.owner.user, LookUpUser(getuid()).value_or(std::to_string(getuid())));
  EXPECT_EQ(self.lineage.at(0).pid, getpid());
  EXPECT_EQ(self.lineage.at(1).pid, getppid());
  EXPECT_EQ(LookUpUser(0), "root");
}

TEST_F(Resolver, FollowsANewProcessIntoItsJob) {
  Set(1, {.uid = 0, .cgroup = "/system.slice/slurmd.service"});
  EXPECT_EQ(OwnerOf(1), (Owner{.user = "0", .unit = "slurmd.service"}));
  Set(1, {.cgroup = SlurmCgroup(5)});
  EXPECT_EQ(OwnerOf(1), (Owner{.user = "ada", .slurm_job = "5"}));
}

TEST_F(Resolver, ChecksOnlyTheStartTimeOfAProcessPastItsStartup) {
  timing_.startup = kAtOnce;
  Set(1, {.cgroup = SlurmCgroup(5)});
  EXPECT_EQ(OwnerOf(1).slurm_job, "5");
  Set(1, {.cgroup = SlurmCgroup(6)});
  EXPECT_EQ(OwnerOf(1).slurm_job, "5");
  Set(1, {.uid = 1201, .cgroup = SlurmCgroup(7), .start_time = 101});
  EXPECT_EQ(OwnerOf(1), (Owner{.user = "bob", .slurm_job = "7"}));
  EXPECT_THAT(Identify(1).lineage, ElementsAre(ProcessId{1, 101}));
}

TEST_F(Resolver, SeesALateMoveInTheEnd) {
  timing_.startup = kAtOnce;
  timing_.refresh = kBrief;
  Set(1, {});
  EXPECT_EQ(OwnerOf(1).slurm_job, "");
  Set(1, {.cgroup = SlurmCgroup(6)});
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1).slurm_job == "6"; }));
}

TEST_F(Resolver, AProcessKeepsItsIdentityThroughItsExit) {
  Set(1, {.cgroup = SlurmCgroup(5)});
  const Owner owner = OwnerOf(1);
  Set(1, {.state = 'Z'});
  EXPECT_EQ(OwnerOf(1), owner);
  Remove("proc/1");
  EXPECT_EQ(OwnerOf(1), owner);
  EXPECT_THAT(Identify(1).lineage, ElementsAre(ProcessId{1, 100}));
}

TEST_F(Resolver, AProcessThatHasLongGoneIsUnknown) {
  timing_.linger = kBrief;
  Set(1, {});
  EXPECT_EQ(OwnerOf(1).user, "ada");
  Remove("proc/1");
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1) == Owner::Unknown(); }));
  EXPECT_TRUE(Identify(1).lineage.empty());
}

TEST_F(Resolver, LineageIsCappedAndSurvivesOrphaning) {
  for (int pid = 1; pid <= 40; ++pid)
    Set(pid, {.start_time = uint64_t{10} * pid, .parent = pid - 1});
  const auto three = ElementsAre(ProcessId{3, 30}, ProcessId{2, 20}, ProcessId{1, 10});
  EXPECT_THAT(Identify(3).lineage, three);
  EXPECT_EQ(Identify(40).lineage.size(), 32U);
  Set(3, {.start_time = 30, .parent = 1});
  EXPECT_THAT(Identify(3).lineage, three);
  Set(50, {.parent = 51});
  Set(51, {.parent = 50});
  EXPECT_EQ(Identify(50).lineage.size(), 2U);
}

TEST_F(Resolver, AUserNameIsAskedForAgainOnlyUntilItIsFound) {
  timing_.retry = kAtOnce;
  const auto calls = std::make_shared<std::atomic<int>>();
  look_up_ = [calls](uid_t) {
    return ++*calls < 3 ? std::nullopt : std::optional(std::string(300, 'n'));
  };
  Set(1, {});
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1).user == std::string(255, 'n'); }));
  OwnerOf(1);
  EXPECT_EQ(*calls, 3);
}

TEST_F(Resolver, ServesManyThreadsAtOnce) {
  for (int pid = 1; pid <= 17; ++pid)
    Set(pid, {.cgroup = SlurmCgroup(pid), .parent = pid > 1 ? 1 : 0});
  OwnerResolver& shared = resolver();
  std::vector<std::jthread> gpus;
  for (int pid = 2; pid <= 17; ++pid) {
    gpus.emplace_back([&shared, pid] {
      for (int round = 0; round < 20; ++round) {
        const auto found = shared.Resolve(std::vector{1, pid});
        ASSERT_EQ(found.at(0).owner, (Owner{.user = "ada", .slurm_job = "1"}));
        ASSERT_EQ(found.at(1).owner, (Owner{.user = "ada", .slurm_job = std::to_string(pid)}));
        ASSERT_EQ(found.at(1).lineage.size(), 2U);
      }
    });
  }
}

TEST_F(Resolver, AProcessThatExitsJustAfterItWasReadHasItsOwner) {
  Set(1, {});
  Hang(1, "cgroup");
  const std::jthread exits([&] {
    const UniqueFd cgroup(open((root_ / "proc/1/cgroup").c_str(), O_WRONLY | O_CLOEXEC));
    Remove("proc/1");
    WriteAll(cgroup.get(), InJob(5) + "\n");
  });
  EXPECT_EQ(OwnerOf(1), (Owner{.user = "ada", .slurm_job = "5"}));
}

TEST_F(Resolver, NamesEightThousandProcessesAtOnce) {
  Set(1, {});
  std::vector<int> pids(8000);
  std::iota(pids.begin(), pids.end(), 2);
  for (const int pid : pids) {
    std::filesystem::create_symlink("1", root_ / fmt::format("proc/{}", pid));
  }
  EXPECT_EQ(std::ranges::count(UsersOf(pids), "ada"), 8000);
}

TEST_F(Resolver, TheTableStaysBoundedAndKeepsWhatIsInUse) {
  Set(1, {});
  ProcessTable table(root_ / "proc", timing_);
  std::vector<int> pids(1001, 1);
  const Time first_seen = table.Read(pids).at(0).first_seen;
  for (int first = 2; first < 100'000; first += 1000) {
    std::iota(pids.begin() + 1, pids.end(), first);
    ASSERT_EQ(table.Read(pids).at(0).first_seen, first_seen);
    ASSERT_LE(table.size(), ProcessTable::kMaxProcesses + pids.size());
  }
}

TEST_F(Resolver, ARootlessContainerIsItsUsersWhateverUidItRunsAs) {
  const std::string slice = "/user.slice/user-1200.slice/";
  const std::string container = "libpod-" + std::string(64, 'a') + ".scope";
  Set(1, {.uid = 100999, .cgroup = slice + "user@1200.service/user.slice/" + container});
  Set(2, {.uid = 100999, .cgroup = slice + "session-9.scope"});
  // These are sudo, su, and a container of root's that has a user of that number.
  Set(3, {.uid = 0, .cgroup = slice + "user@1200.service/app.slice/terminal.scope"});
  Set(4, {.uid = 1201, .cgroup = slice + "session-9.scope"});
  Set(5, {.uid = 101200, .cgroup = "/lxc.payload.web" + slice + "session-1.scope"});
  EXPECT_THAT(UsersOf({1, 2, 3, 4, 5}), ElementsAre("ada", "ada", "0", "bob", "101200"));
}

}  // namespace
}  // namespace gputally
