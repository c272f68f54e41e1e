#include <gtest/gtest.h>

#include "unit/model/simulated_gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr double kRounding = 1e-6;
const Owner kAda{.user = "ada"};
const Owner kBob{.user = "bob"};

struct Attribution : testing::Test {
  Node node = NodeWithOwners({.retain = 1h, .max_series = 100});
  SimulatedGpu gpu{node, 0};
};

TEST_F(Attribution, ASoleOwnerGetsTheBoardsFiguresWhateverItsProcesses) {
  gpu.Host({ProcessOf(1, kAda), ProcessOf(2, kAda)});
  gpu.Run(10, 0.4);
  EXPECT_NEAR(gpu.Of(kAda).busy, 4, kRounding);
  EXPECT_NEAR(gpu.Of(kAda).held, 10, kRounding);
  EXPECT_NEAR(gpu.Of(kAda).joules, 1000, kRounding);
  EXPECT_EQ(gpu.Of(kAda).memory, 2000);
  EXPECT_EQ(gpu.Of(kAda).processes, 2);
  EXPECT_EQ(gpu.totals().split_seconds, 0);
  EXPECT_EQ(gpu.accounts().size(), 1U);
}

TEST_F(Attribution, TheDriversEstimatesAreOnlyWeights) {
  gpu.Host({ProcessOf(1, kAda), ProcessOf(2, kBob)});
  gpu.activity = {{1, 0.1}, {2, 0.3}};
  gpu.Run(10, 0.8);
  EXPECT_NEAR(gpu.Of(kAda).busy, 2, kRounding);
  EXPECT_NEAR(gpu.Of(kBob).busy, 6, kRounding);
  EXPECT_NEAR(gpu.Of(kAda).held, 5, kRounding);
  EXPECT_NEAR(gpu.Of(kBob).joules, 750, kRounding);
  EXPECT_NEAR(*gpu.totals().split_seconds, 8, kRounding);
}

TEST_F(Attribution, SharedTimeWithoutEstimatesIsNobodys) {
  gpu.Host({ProcessOf(1, kAda), ProcessOf(2, kBob)});
  gpu.Run(4, 1);
  EXPECT_NEAR(gpu.Of(Owner::Unknown()).busy, 4, kRounding);
  EXPECT_EQ(gpu.totals().split_seconds, 0);
}

TEST_F(Attribution, AProcessThatHasExitedGetsWhatTheOthersDoNotExplain) {
  gpu.Host({ProcessOf(1, kAda), ProcessOf(2, kBob)});
  gpu.activity = {{1, 0.25}};
  for (int i = 0; i < 4; ++i) gpu.Tick(1);
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Report();
  EXPECT_NEAR(gpu.Of(kBob).busy, 3, kRounding);
  EXPECT_EQ(gpu.Of(kBob).processes, std::nullopt);
}

TEST_F(Attribution, JobsThatFollowEachOtherWithinAReportAreNotSplit) {
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Tick(1, 2s);
  gpu.Host({});
  gpu.Tick(0);
  gpu.Host({ProcessOf(2, kBob)});
  gpu.Tick(0.5, 2s);
  gpu.Report();
  EXPECT_NEAR(gpu.Of(kAda).busy, 2, kRounding);
  EXPECT_NEAR(gpu.Of(kBob).busy, 1, kRounding);
  EXPECT_NEAR(*gpu.totals().idle_joules, 100, kRounding);
  EXPECT_EQ(gpu.totals().split_seconds, 0);
}

TEST_F(Attribution, TheSamplesAtBothEndsOfAJobAreItsOwn) {
  gpu.Tick(0, 4s);
  gpu.processes = {ProcessOf(1, kAda)};
  gpu.Tick(0, 100ms);
  gpu.AddBusy(150ms, 0.05);
  gpu.processes = {};
  for (int i = 0; i < 4; ++i) {
    gpu.Tick(0, 100ms);
    gpu.Report();
  }
  gpu.Tick(0, 100ms);
  gpu.AddBusy(350ms, 0.05);
  gpu.Report();
  EXPECT_NEAR(gpu.Of(kAda).busy, 0.1, kRounding);

  gpu.Run(2, 0);
  gpu.Run(1, 1);
  EXPECT_NEAR(gpu.Of(Owner::Unknown()).busy, 1, kRounding);
}

TEST_F(Attribution, AGpuThatIsAlwaysHeldHasNoIdleEnergyAtAll) {
  gpu.Host({ProcessOf(1, kAda)});
  gpu.watts = 71.3;
  for (Duration length = 100ms; length < 300ms; length += 1ms) {
    gpu.Tick(0, length);
    gpu.Report();
  }
  EXPECT_EQ(gpu.totals().idle_joules, 0);
}

TEST_F(Attribution, WorkThatIsReadLateIsNotThatOfWhoHasComeSince) {
  gpu.Run(5, 0);
  gpu.processes = {ProcessOf(1, kAda)};
  gpu.Tick(0);
  gpu.AddBusy(3s, 0.2);
  gpu.AddBusy(1100ms, 0.1);
  gpu.Tick(1);
  gpu.Report();
  EXPECT_NEAR(gpu.Of(kAda).busy, 1.1, kRounding);
  EXPECT_NEAR(gpu.Of(Owner::Unknown()).busy, 0.2, kRounding);
}

TEST_F(Attribution, APidThatIsUsedAgainIsANewProcess) {
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Tick(1, 2s);
  GpuProcess successor = ProcessOf(1, kBob);
  successor.identity.lineage[0].start_time = 2;
  gpu.Host({successor});
  gpu.Run(1, 1);
  EXPECT_NEAR(gpu.Of(kAda).busy, 2, kRounding);
  EXPECT_NEAR(gpu.Of(kBob).busy, 1, kRounding);
}

TEST_F(Attribution, NobodyIsChargedWhileTheProcessesCannotBeListed) {
  node.scheduler().RestoreLease({.owner = kBob, .gpus = {gpu.uuid()}, .start = gpu.now()},
                                gpu.now());
  gpu.Host({ProcessOf(1, kAda)});
  gpu.listed = false;
  gpu.Run(3, 1);
  EXPECT_EQ(gpu.Of(kAda).held, 0);
  EXPECT_NEAR(gpu.Of(Owner::Unknown()).busy, 3, kRounding);
  EXPECT_NEAR(gpu.Of(kBob).held, 3, kRounding);
  EXPECT_EQ(gpu.Of(kBob).processes, std::nullopt);
}

TEST_F(Attribution, AnOutageIsChargedToNeitherThePastNorThePresent) {
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Tick(1, 2s);
  gpu.GoDown();
  gpu.Tick(0, 1h);
  node.Advance(gpu.now());
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Report();
  EXPECT_NEAR(gpu.Of(kAda).joules, 200, kRounding);
  EXPECT_NEAR(gpu.Of(Owner::Unknown()).joules, 360'000, kRounding);
  EXPECT_EQ(gpu.Of({.user = "unknown", .slurm_job = "7"}).held, 0);
  EXPECT_EQ(gpu.Of({.user = "unknown", .slurm_job = "7"}).joules, 0);
}

TEST_F(Attribution, ALeaseHoldsTheGpuFromItsStartToItsEnd) {
  const Time start = gpu.now() + 1s;
  node.scheduler().RestoreLease({{9}, 0, kAda, {gpu.uuid()}, 0, false, start}, start);
  node.scheduler().EndLease(9, start + 2s);
  gpu.Tick(0, 5s);
  gpu.Report();
  EXPECT_NEAR(gpu.Of(kAda).held, 2, kRounding);
  EXPECT_NEAR(gpu.Of(kAda).joules, 200, kRounding);
  EXPECT_NEAR(*gpu.totals().idle_joules, 300, kRounding);
  EXPECT_EQ(gpu.Of(kAda).processes, std::nullopt);
}

TEST_F(Attribution, TheOnlyMappedJobOwnsAllThatRuns) {
  const Owner absent{.user = "unknown", .slurm_job = "7"};
  MapJobs(node, {MappedJob(0, "7"), MappedJob(1, "8")});
  gpu.Run(2, 0.5);
  EXPECT_NEAR(gpu.Of(absent).busy, 1, kRounding);
  EXPECT_EQ(gpu.Of(absent).processes, 0);
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Run(3, 1);
  EXPECT_NEAR(gpu.Of({.user = "ada", .slurm_job = "7"}).held, 5, kRounding);
  EXPECT_NEAR(gpu.Of({.user = "ada", .slurm_job = "7"}).busy, 4, kRounding);
  EXPECT_EQ(gpu.accounts().size(), 1U);
}

TEST_F(Attribution, AMappedJobWithoutAProcessSharesTheGpuWithOneThatHasCome) {
  const Owner running{.user = "ada", .slurm_job = "7"};
  MapJobs(node, {MappedJob(0, "7"), MappedJob(0, "8")});
  gpu.Host({ProcessOf(1, running)});
  gpu.Run(4, 1);
  EXPECT_NEAR(gpu.Of(running).busy, 4, kRounding);
  EXPECT_NEAR(gpu.Of(running).held, 2, kRounding);
  EXPECT_NEAR(gpu.Of({.user = "unknown", .slurm_job = "8"}).held, 2, kRounding);
}

TEST_F(Attribution, EachMigInstanceIsHeldByItselfAndTheEnergyIsNobodys) {
  gpu.Host({ProcessOf(1, kAda, 3), ProcessOf(2, kBob, 4)});
  gpu.Run(2, 0);
  EXPECT_NEAR(gpu.Of(kAda, 3).held, 2, kRounding);
  EXPECT_NEAR(gpu.Of(kBob, 4).held, 2, kRounding);
  EXPECT_NEAR(gpu.Of(Owner::Unknown()).joules, 200, kRounding);
}

TEST_F(Attribution, AJobMappedToAMigBoardIsNotAbsentWhileItRunsOnAnInstance) {
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Host({ProcessOf(1, kAda, 3)});
  gpu.Run(2, 0);
  EXPECT_NEAR(gpu.Of({.user = "ada", .slurm_job = "7"}, 3).held, 2, kRounding);
  EXPECT_EQ(gpu.Of({.user = "unknown", .slurm_job = "7"}).held, 0);
}

TEST_F(Attribution, HeldAndIdleTimeEndsWithWorkOrWithTheHolder) {
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Run(5, 0);
  EXPECT_NEAR(gpu.totals().held_idle_seconds, 5, kRounding);
  gpu.Run(1, 0.5);
  EXPECT_EQ(gpu.totals().held_idle_seconds, 0);
  gpu.Host({});
  gpu.Run(1, 0);
  EXPECT_EQ(gpu.totals().held_idle_seconds, 0);
}

TEST(OwnerLabels, OwnersThatLookAlikeAreOneOwner) {
  Node node = NodeWithOwners({.labels = {"user"}, .retain = 1h, .max_series = 100});
  SimulatedGpu gpu(node, 0);
  gpu.Host({ProcessOf(1, {"ada", "7"}), ProcessOf(2, {"ada", "8"})});
  gpu.Run(2, 1);
  EXPECT_NEAR(gpu.Of(kAda).busy, 2, kRounding);
  EXPECT_EQ(gpu.Of(kAda).processes, 2);
  gpu.Host({ProcessOf(1, {"ada", "7"}), ProcessOf(2, {"ada", "8"}), ProcessOf(3, kBob)});
  gpu.Run(2, 0);
  EXPECT_NEAR(gpu.Of(kBob).held, 1, kRounding);
  EXPECT_EQ(gpu.totals().split_seconds, 0);
}

}  // namespace
}  // namespace gputally
