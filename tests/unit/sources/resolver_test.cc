#include "sources/owners/resolver.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <future>
#include <numeric>
#include <thread>

#include "base/file.h"
#include "base/unique_fd.h"
#include "sources/owners/departed_processes.h"
#include "support/eventually.h"
#include "support/spelling.h"
#include "support/temp_dir.h"

namespace gputally {
namespace {

using std::chrono::hours;
using testing::ElementsAre;

constexpr char kPod[] = "11111111-2222-3333-4444-555555555555";
constexpr Duration kAtOnce{0};
// For tests in which a read hangs. The others wait as long as a loaded machine needs.
constexpr Duration kBrief = std::chrono::milliseconds(50);

std::string ContainerId(char digit) { return std::string().append(64, digit); }
std::string InPod(char digit) {
  return fmt::format("/kubepods/pod{}/{}", kPod, ContainerId(digit));
}
size_t Threads() { return ListDirectory("/proc/self/task")->size(); }

struct FakeProcess {
  uid_t uid = 1200;
  std::string cgroup = "/";
  uint64_t start_time = 100;
  int parent = 0;
  char state = 'S';
};

class Resolver : public testing::Test {
 protected:
  void TearDown() override {
    resolver_.reset();
    for (const std::string& fifo : fifos_) {
      const UniqueFd wakes_readers(open(fifo.c_str(), O_RDWR | O_CLOEXEC));
      std::filesystem::remove(fifo);
    }
  }

  void Set(int pid, const FakeProcess& process) {
    root_.Write(fmt::format("proc/{}/status", pid),
                fmt::format("Name:\tUid: 5\nUid:\t{}\t0\t0\t0\n", process.uid));
    root_.Write(fmt::format("proc/{}/cgroup", pid), "0::" + process.cgroup + "\n");
    root_.Write(fmt::format("proc/{}/stat", pid),
                fmt::format("{} (a) Z 9\n(b) {} {} 0 0 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {} 0 0\n",
                            pid, process.state, process.parent, process.start_time));
  }
  void Remove(const std::string& name) { std::filesystem::remove_all(root_ / name); }
  void Hang(int pid, std::string_view file) {
    fifos_.push_back(root_ / fmt::format("proc/{}/{}", pid, file));
    ASSERT_EQ(mkfifo((root_ / "fifo").c_str(), 0600), 0);
    std::filesystem::rename(root_ / "fifo", fifos_.back());
  }

  OwnerResolver& resolver() {
    if (!resolver_) {
      resolver_.emplace(OwnerPaths{root_ / "proc", root_ / "pods", root_ / "containers"}, timing_,
                        look_up_);
    }
    return *resolver_;
  }
  ProcessIdentity Identify(int pid) { return resolver().Resolve(std::vector{pid}).at(0); }
  Owner OwnerOf(int pid) { return Identify(pid).owner; }
  std::vector<std::string> UsersOf(const std::vector<int>& pids) {
    std::vector<std::string> users;
    for (const ProcessIdentity& found : resolver().Resolve(pids)) users.push_back(found.owner.user);
    return users;
  }

  TempDir root_;
  OwnerTiming timing_{
      .patience = kPatience, .startup = hours(1), .refresh = hours(1), .linger = hours(1)};
  UserLookUp look_up_ = [](uid_t uid) -> std::optional<std::string> {
    const std::map<uid_t, std::string> names = {
        {1200, "ada"}, {1201, "bob"}, {7, "unknown"}, {8, "other"}};
    return names.contains(uid) ? std::optional(names.at(uid)) : std::nullopt;
  };

 private:
  std::vector<std::string> fifos_;
  std::optional<OwnerResolver> resolver_;
};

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

TEST_F(Resolver, APodGoesByItsIdsUntilItsLogsAppear) {
  timing_.retry = kAtOnce;
  Set(1, {.cgroup = InPod('a')});
  EXPECT_EQ(OwnerOf(1), (Owner{.user = "ada", .pod = kPod, .container = "aaaaaaaaaaaa"}));
  root_.Write(fmt::format("pods/ml_train-0_{}/main/0.log", kPod), "");
  Owner named{.user = "ada", .k8s_namespace = "ml", .pod = "train-0", .container = "aaaaaaaaaaaa"};
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1) == named; }));
  root_.Write("containers/train-0_ml_side-car-" + ContainerId('a') + ".log", "");
  named.container = "side-car";
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1) == named; }));

  // Another container sets off a scan after the first one's logs have gone.
  Remove("pods");
  Remove("containers");
  Set(2, {.cgroup = InPod('b')});
  EXPECT_EQ(OwnerOf(2).container, "bbbbbbbbbbbb");
  EXPECT_EQ(OwnerOf(1), named);
}

TEST_F(Resolver, ContainerLogsAloneNameAPodEvenWithTheIdCutShort) {
  root_.Write("containers/train-0_ml_main-" + ContainerId('a').substr(0, 20) + ".log", "");
  for (const char* junk : {"-.log", "x", "a_b-c.log", "___-"}) {
    root_.Write(fmt::format("containers/{}", junk), "");
  }
  Set(1, {.cgroup = InPod('a')});
  EXPECT_EQ(OwnerOf(1),
            (Owner{.user = "ada", .k8s_namespace = "ml", .pod = "train-0", .container = "main"}));
}

TEST_F(Resolver, LogFoldersAreListedAtALimitedRate) {
  timing_.retry = hours(1);
  Set(1, {.cgroup = InPod('a')});
  EXPECT_EQ(OwnerOf(1).pod, kPod);
  root_.Write(fmt::format("pods/ml_train-0_{}/main/0.log", kPod), "");
  EXPECT_EQ(OwnerOf(1).pod, kPod);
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

TEST_F(Resolver, AUserLookUpThatHangsGivesTheNumber) {
  timing_.patience = kBrief;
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
  timing_.patience = std::chrono::seconds(2);
  for (int pid = 1; pid <= 4; ++pid) Set(pid, {});
  Hang(1, "stat");
  Hang(2, "status");
  Hang(3, "cgroup");
  EXPECT_THAT(UsersOf({1, 2, 3, 4}), ElementsAre("unknown", "unknown", "unknown", "ada"));
}

TEST_F(Resolver, AKnownProcessKeepsItsIdentityAndOneThreadWhileItHangs) {
  timing_.patience = kBrief;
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
  timing_.patience = kBrief;
  Set(1, {});
  ASSERT_TRUE(Eventually([&] { return OwnerOf(1).user == "ada"; }));
  Set(1, {.uid = 1201, .start_time = 101});
  Hang(1, "cgroup");
  EXPECT_TRUE(Eventually([&] { return OwnerOf(1) == Owner::Unknown(); }));
}

TEST_F(Resolver, AParentThatHangsStallsNoneOfItsChildren) {
  timing_.patience = kBrief;
  Set(1, {});
  Hang(1, "stat");
  std::vector<int> pids(size_t{2} * ProcessTable::kMaxThreads);
  std::iota(pids.begin(), pids.end(), 2);
  for (const int pid : pids) Set(pid, {.parent = 1});
  EXPECT_TRUE(Eventually([&] { return testing::Value(UsersOf(pids), testing::Each("ada")); }));
  for (const int pid : pids) Set(pid, {.uid = 1201, .start_time = 101, .parent = 1});
  EXPECT_TRUE(Eventually([&] { return testing::Value(UsersOf(pids), testing::Each("bob")); }));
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

TEST_F(Resolver, AnOwnerIsProvisionalOnlyWhileALookUpIsAwaited) {
  timing_.patience = kBrief;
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
  timing_.patience = kBrief;
  timing_.linger = kAtOnce;
  std::promise<void> release;
  look_up_ = [released = release.get_future().share(), next = look_up_](uid_t uid) {
    released.wait();
    return next(uid);
  };
  Set(1, {});
  ASSERT_TRUE(Eventually([&] { return OwnerOf(1).user == "1200"; }));
  std::vector<GpuProcess> report = {{.pid = 1, .identity = Identify(1), .running = false}};
  Remove("proc/1");
  DepartedProcesses departed;
  const auto next_report = [&] {
    report.clear();
    departed.AddLateNames(resolver(), report, Time());
    return !report.empty();
  };
  departed.AddLateNames(resolver(), report, Time());
  EXPECT_FALSE(next_report());
  release.set_value();
  ASSERT_TRUE(Eventually(next_report));
  EXPECT_EQ(report.at(0).identity.owner.user, "ada");
  EXPECT_FALSE(report.at(0).running);
  EXPECT_FALSE(next_report());
}

TEST_F(Resolver, ANewPodIsProvisionalOnlyIfItsNameCanStillCome) {
  timing_.retry = kAtOnce;
  Set(1, {.cgroup = InPod('a')});
  EXPECT_FALSE(Identify(1).provisional);
  root_.Write("containers/web_shop_main-" + ContainerId('b') + ".log", "");
  EXPECT_TRUE(Eventually([&] { return Identify(1).provisional; }));
  root_.Write("containers/train-0_ml_main-" + ContainerId('a') + ".log", "");
  EXPECT_TRUE(Eventually([&] { return !Identify(1).provisional; }));
  EXPECT_EQ(OwnerOf(1).pod, "train-0");
}

TEST_F(Resolver, APodsNameIsNotAwaitedPastItsStartup) {
  timing_.startup = kAtOnce;
  root_.Write("containers/web_shop_main-" + ContainerId('b') + ".log", "");
  Set(1, {.cgroup = InPod('a')});
  EXPECT_FALSE(Identify(1).provisional);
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

TEST_F(Resolver, FindsAPodAmongTwentyThousand) {
  const std::string last = "containers/z_ml_main-" + ContainerId('a') + ".log";
  root_.Write(last, "");
  for (int i = 0; i < 20'000; ++i) {
    const std::string name = fmt::format("containers/p{0}_ml_main-{0:012x}.log", i);
    std::filesystem::create_hard_link(root_ / last, root_ / name);
  }
  Set(1, {.cgroup = InPod('a')});
  EXPECT_EQ(OwnerOf(1).pod, "z");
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

}  // namespace
}  // namespace gputally
