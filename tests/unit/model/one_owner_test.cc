#include <gtest/gtest.h>

#include "unit/model/simulated_gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr double kRounding = 1e-6;
const Owner kAdasProcess{.user = "ada", .slurm_job = "7"};
const Owner kAdasJob{.user = "ada", .slurm_job = "7", .account = "physics"};

const Owner kDocker{.user = "root", .container = "0123456789ab"};

struct OneOwner : testing::Test {
  void Give(const std::vector<Owner>& owners, std::optional<Time> start = {},
            Time end = Time::max()) {
    std::vector<Allocation> given;
    given.reserve(owners.size());
    for (const Owner& owner : owners) {
      given.push_back({.gpu = gpu.uuid(),
                       .owner = owner,
                       .start = start,
                       .end = end,
                       .source = AllocationSource::kSlurm});
    }
    node.SetAllocations(AllocationSource::kSlurm, given, gpu.now());
  }

  double Shown(const Owner& owner) const {
    return gpu.accounts().at({.owner = owner}).Shown(node.now()).held;
  }

  Node node = NodeWithOwners({.settle = 15s, .retain = 1h, .max_series = 100});
  SimulatedGpu gpu{node, 0};
};

TEST_F(OneOwner, AMappedJobThatSleepsWorksAndSleepsIsOneOwner) {
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Run(40, 0);
  gpu.Host({ProcessOf(1, kAdasProcess)});
  gpu.Run(5, 1);
  // The new series goes on from where the old one stopped, and catches up after the settle time.
  EXPECT_NEAR(Shown(kAdasProcess), 40, kRounding);
  gpu.Run(15, 1);
  gpu.Host({});
  gpu.Run(10, 0);
  EXPECT_EQ(gpu.accounts().size(), 1U);
  EXPECT_NEAR(Shown(kAdasProcess), 70, kRounding);
  EXPECT_NEAR(gpu.Of(kAdasProcess).busy, 20, kRounding);
}

TEST_F(OneOwner, ProcessesTakeTheAccountAlsoBeforeTheAnswerAndAfterTheRelease) {
  const Time start = gpu.now();
  gpu.Run(3, 0);
  gpu.Host({ProcessOf(1, kAdasProcess)});
  gpu.Run(4, 1);
  EXPECT_EQ(gpu.Of(kAdasProcess).allocated, false);
  Give({kAdasJob}, start);
  gpu.Run(2, 1);
  EXPECT_EQ(gpu.Of(kAdasJob).allocated, true);
  Give({});
  gpu.Run(1, 1);
  EXPECT_EQ(gpu.accounts().size(), 1U);
  EXPECT_NEAR(gpu.Of(kAdasJob).held, 10, kRounding);
  EXPECT_NEAR(gpu.Of(kAdasJob).busy, 7, kRounding);
}

TEST_F(OneOwner, TimeBeforeALateAnswerIsBilledOnceAndNotWhereAnotherPaid) {
  const Time start = gpu.now();
  gpu.Host({ProcessOf(1, {.user = "bob"})});
  gpu.Run(2, 0);
  gpu.Host({});
  gpu.Run(60, 0);
  Give({kAdasJob}, start, start + 30s);
  gpu.Run(3, 0);
  Give({});
  gpu.Run(3, 0);
  EXPECT_NEAR(gpu.Of(kAdasJob).held, 28, kRounding);
  EXPECT_EQ(gpu.Of(kAdasJob).allocated, std::nullopt);
}

TEST_F(OneOwner, AStrangerOnAGivenGpuPaysForHisWorkAndTheJobForAllOfTheTime) {
  Give({kAdasJob});
  gpu.Host({ProcessOf(1, {.user = "bob"})});
  gpu.Run(4, 1);
  EXPECT_NEAR(gpu.Of({.user = "bob"}).busy, 4, kRounding);
  EXPECT_EQ(gpu.Of({.user = "bob"}).allocated, false);
  EXPECT_NEAR(gpu.Of({.user = "bob"}).joules, 400, kRounding);
  EXPECT_EQ(gpu.Of({.user = "bob"}).held, 0);
  EXPECT_NEAR(gpu.Of(kAdasJob).held, 4, kRounding);
  EXPECT_EQ(gpu.Of(kAdasJob).busy, 0);
}

TEST_F(OneOwner, AVisitorDoesNotNameAJobsUserForGood) {
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Host({ProcessOf(1, {.user = "bob"})});
  gpu.Run(2, 0);
  gpu.Host({ProcessOf(2, kAdasProcess)});
  gpu.Run(10, 1);
  EXPECT_NEAR(gpu.Of(kAdasProcess).busy, 10, kRounding);
}

TEST_F(OneOwner, AJobKeepsItsUserAcrossARestartWhileItHasNoProcess) {
  node.accounting().StreamBillsTo([](const Bill&) {});
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Host({ProcessOf(1, kAdasProcess)});
  gpu.Run(10, 1);
  Node next = NodeWithOwners({.retain = 1h, .max_series = 100});
  next.Advance(gpu.now());
  const StoredUsage stored{.running = node.accounting().TakeNews(At(gpu.now())).jobs};
  next.accounting().Recall(stored, "boot", /*anew=*/false, At(next.now()));
  next.accounting().Restore(node.accounting().books(), next.now());
  SimulatedGpu same(next, 0);
  MapJobs(next, {MappedJob(0, "7")});
  same.Run(5, 0);
  EXPECT_NEAR(same.Of(kAdasProcess).held, 15, kRounding);
}

TEST_F(OneOwner, ASluidInTheCgroupAndANumberInTheMapAreOneJob) {
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Host({ProcessOf(1, {.user = "ada", .slurm_job = "s5K1KKYAYG5D00"})});
  gpu.Run(4, 1);
  EXPECT_EQ(gpu.accounts().size(), 1U);
  EXPECT_NEAR(gpu.Of(kAdasProcess).held, 4, kRounding);
}

TEST_F(OneOwner, TwoPodsOnOneGpuEachGetTheirOwnProcesses) {
  const auto pod = [](const char* user, const char* name, const char* container = "main") {
    return Owner{.user = user, .k8s_namespace = "nlp", .pod = name, .container = container};
  };
  Give({pod("unknown", "a"), pod("unknown", "b")});
  gpu.Run(2, 0);
  gpu.Host({ProcessOf(1, pod("root", "b", "init"))});
  gpu.Run(2, 1);
  EXPECT_EQ(gpu.accounts().size(), 2U);
  EXPECT_NEAR(gpu.Of(pod("unknown", "a")).held, 2, kRounding);
  EXPECT_NEAR(gpu.Of(pod("root", "b")).held, 2, kRounding);
  EXPECT_NEAR(gpu.Of(pod("root", "b")).busy, 2, kRounding);
}

TEST_F(OneOwner, AJobThatWorksThroughDockerPaysForAllOfIt) {
  Give({kAdasJob});
  gpu.Host({ProcessOf(1, kDocker)});
  gpu.Run(4, 1);
  EXPECT_EQ(gpu.accounts().size(), 1U);
  EXPECT_NEAR(gpu.Of(kAdasJob).held, 4, kRounding);
  EXPECT_NEAR(gpu.Of(kAdasJob).busy, 4, kRounding);
  EXPECT_EQ(gpu.Of(kAdasJob).processes, 1);
}

TEST_F(OneOwner, RootsProcessOnAGpuWithTwoHoldersIsNeitherOnes) {
  Give({kAdasJob, {.user = "bob", .slurm_job = "8"}});
  gpu.Host({ProcessOf(1, kDocker)});
  gpu.Run(4, 1);
  EXPECT_NEAR(gpu.Of(kDocker).busy, 4, kRounding);
  EXPECT_EQ(gpu.Of(kDocker).held, 0);
  EXPECT_NEAR(gpu.Of(kAdasJob).held, 2, kRounding);
}

TEST_F(OneOwner, RootDoesNotBecomeTheUserOfAJobThatHasNone) {
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Host({ProcessOf(1, kDocker)});
  gpu.Run(4, 1);
  EXPECT_NEAR(gpu.Of({.user = "unknown", .slurm_job = "7"}).busy, 4, kRounding);
}

TEST_F(OneOwner, SlurmJobsInsideAPodAreTheirUsersAndThePodPaysForTheRest) {
  const Owner pod{
      .user = "unknown", .k8s_namespace = "hpc", .pod = "slurmd-0", .container = "main"};
  const auto inside = [&](const char* user, const char* job) {
    return Overlay(pod, {.user = user, .slurm_job = job});
  };
  MapJobs(node, {{.gpu = gpu.uuid(), .owner = pod, .source = AllocationSource::kJobMap}});
  gpu.Run(3, 0);
  gpu.Host({ProcessOf(1, inside("bob", "6"))});
  gpu.Run(4, 1);
  Give({kAdasJob});
  gpu.Host({ProcessOf(2, inside("ada", "7"))});
  gpu.Run(5, 1);
  gpu.Host({});
  gpu.Run(2, 0);
  EXPECT_NEAR(gpu.Of(pod).held, 3, kRounding);
  EXPECT_NEAR(gpu.Of(inside("bob", "6")).held, 4, kRounding);
  EXPECT_NEAR(gpu.Of(inside("bob", "6")).busy, 4, kRounding);
  EXPECT_NEAR(gpu.Of(kAdasJob).held, 7, kRounding);
  EXPECT_NEAR(gpu.Of(kAdasJob).busy, 5, kRounding);
}

TEST_F(OneOwner, AJobThatSlurmHasNotYetAnsweredAboutSharesTheGpuThatItUses) {
  const Owner bob{.user = "bob", .slurm_job = "8"};
  Give({kAdasJob});
  node.accounting().allocations().SetAwaited({"8"});
  gpu.Host({ProcessOf(1, bob)});
  gpu.Run(4, 1);
  EXPECT_NEAR(gpu.Of(bob).held, 2, kRounding);
}

TEST_F(OneOwner, ADisplayServerHoldsNothingUnlessItWorks) {
  const Owner display{.user = "root", .unit = "gdm.service"};
  GpuProcess server = ProcessOf(2, display);
  server.background = true;
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Host({server});
  gpu.Run(2, 0);
  gpu.Host({server, ProcessOf(1, kAdasProcess)});
  gpu.Run(4, 1);
  EXPECT_NEAR(gpu.Of(kAdasProcess).held, 6, kRounding);
  EXPECT_NEAR(gpu.Of(kAdasProcess).busy, 4, kRounding);
  EXPECT_EQ(gpu.totals().split_seconds, 0);

  MapJobs(node, {});
  gpu.Host({server});
  gpu.Run(5, 0.01);
  EXPECT_EQ(gpu.Of(display).held, 0);
  EXPECT_EQ(gpu.totals().held_idle_seconds, 0);
  gpu.Run(3, 0.5);
  EXPECT_NEAR(gpu.Of(display).held, 3, kRounding);
}

}  // namespace
}  // namespace gputally
