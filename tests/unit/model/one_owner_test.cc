#include <gtest/gtest.h>

#include "unit/model/simulated_gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr double kRounding = 1e-6;
const Owner kAdasProcess{.user = "ada", .slurm_job = "7"};
const Owner kAdasJob{.user = "ada", .slurm_job = "7", .account = "physics"};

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

TEST_F(OneOwner, AStrangerOnAGivenGpuPaysForHimself) {
  Give({kAdasJob});
  gpu.Host({ProcessOf(1, {.user = "bob"})});
  gpu.Run(4, 1);
  EXPECT_NEAR(gpu.Of({.user = "bob"}).busy, 4, kRounding);
  EXPECT_EQ(gpu.Of({.user = "bob"}).allocated, false);
  EXPECT_NEAR(gpu.Of(kAdasJob).held, 2, kRounding);
  EXPECT_EQ(gpu.Of(kAdasJob).busy, 0);
}

TEST_F(OneOwner, AVisitorDoesNotNameAJobsUserForGood) {
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Host({ProcessOf(1, {.user = "root"})});
  gpu.Run(2, 0);
  gpu.Host({ProcessOf(2, kAdasProcess)});
  gpu.Run(10, 1);
  EXPECT_NEAR(gpu.Of(kAdasProcess).busy, 10, kRounding);
}

TEST_F(OneOwner, AJobKeepsItsUserAcrossARestartWhileItHasNoProcess) {
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Host({ProcessOf(1, kAdasProcess)});
  gpu.Run(10, 1);
  Node next = NodeWithOwners({.retain = 1h, .max_series = 100});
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
