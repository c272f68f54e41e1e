// Where `gputally test` runs, whom it leaves alone, and who pays for it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support.h"
#include "support/require.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::Gt;
using testing::HasSubstr;
using testing::Not;

std::string CudaLog(const FakeNode& node) {
  return ReadFile(node.files() / "cuda/log").value_or("");
}

Command With(Command command, const std::vector<std::string>& env) {
  command.env.insert(command.env.end(), env.begin(), env.end());
  return command;
}

TEST(GpuTestManners, KeepsOffAProcessALeaseAndAnAllocation) {
  FakeNode node({.gpus = 4});
  node.AddProcess({.pid = 100, .uid = kAda});
  node.gpu(1).AddProcess({.pid = 100});
  node.files().Write("jobs/2", "77\n");
  const Daemon daemon(node, {.settings = {{"owners.job_map_dir", node.files() / "jobs"}}});
  ASSERT_TRUE(daemon.Eventually("gputally_owner_held_seconds_total", node.gpu(2), Gt(0)));
  HeldJob holder(daemon);
  ASSERT_EQ(holder.Gpus(), node.gpu(0).uuid());

  const Outcome outcome = RunTest(TestCall(node));
  EXPECT_THAT(outcome, Ends(0,
                            "GPU 0: in use by a lease or a process\nGPU 1: a process is on it\n"
                            "GPU 2: allocated to Slurm job 77\n"));
  for (int gpu = 0; gpu < 3; ++gpu)
    EXPECT_THAT(CudaLog(node), Not(HasSubstr(node.gpu(gpu).uuid())));
  EXPECT_THAT(CudaLog(node), HasSubstr(node.gpu(3).uuid()));
  EXPECT_THAT(RunTest(TestCall(node, "", {"--gpu", "1"})), Ends(2, "in use"));
  EXPECT_THAT(RunTest(TestCall(node, "", {"--gpu", "9"})), Fails(2, "there is no GPU '9' here"));
}

TEST(GpuTestManners, HoldsALeaseIsBilledToNoUserAndGivesUpWhenSomebodyComes) {
  FakeNode node;
  const Daemon daemon(node);
  Process test(TestCall(node, "gate"));
  ASSERT_TRUE(Eventually([&] { return !CudaLog(node).empty(); }));
  EXPECT_THAT(RunBriefly(daemon), Fails(125, "leased exclusively"));

  node.AddProcess({.pid = 100, .uid = getuid(), .name = "gputally-test"});
  node.gpu(0).AddProcess({.pid = 100, .busy = 1});
  node.gpu(0).SetBusy(1);
  EXPECT_TRUE(daemon.Eventually("gputally_owner_busy_seconds_total",
                                {{"user", ""}, {"unit", "gputally-test"}}, Gt(0)));
  for (const ScrapedSeries& series : daemon.Page().Find("gputally_owner_held_seconds_total"))
    EXPECT_TRUE(series.value == 0 || !series.labels.contains("user")) << series.Key();

  // A user gains nothing by that name.
  node.AddProcess({.pid = 101, .uid = kAda, .name = "gputally-test"});
  node.gpu(0).AddProcess({.pid = 101});
  EXPECT_EQ(test.Wait(), 2);
  EXPECT_THAT(test.out(), HasSubstr("somebody else began to use it"));
  EXPECT_TRUE(daemon.Eventually("gputally_owner_processes", {{"user", "61200"}}, Eq(1)));
  EXPECT_FALSE(daemon.Page().Has(kTestResult));
}

TEST(GpuTestManners, KeepsOffASmallGraphicsJobThatIsBusy) {
  FakeNode node;
  node.AddProcess({.pid = 100, .uid = kAda});
  node.gpu(0).AddProcess({.pid = 100, .memory = kGiB / 64, .busy = 1, .lists = fake::kGraphics});
  node.gpu(0).SetBusy(1);
  // The driver's gauge is of its last whole period.
  ASSERT_TRUE(Eventually([&] { return node.gpu(0).TrueBusySeconds() > 1; }));
  EXPECT_THAT(RunTest(TestCall(node)), Ends(2, "a process is on it"));
}

TEST(GpuTestManners, RootInAJobGainsNothingByTheTestsName) {
  FakeNode node;
  node.AddProcess({.pid = 100,
                   .uid = getuid(),
                   .cgroup = "0::/system.slice/slurmstepd.scope/job_7/step_0/user/task_0",
                   .name = "gputally-test"});
  node.gpu(0).AddProcess({.pid = 100});
  EXPECT_TRUE(Daemon(node).Eventually("gputally_owner_processes", {{"slurm_job", "7"}}, Eq(1)));
}

TEST(GpuTestManners, AnotherUsersResultDoesNotCount) {
  REQUIRE_ROOT();
  const FakeNode node;
  const Daemon daemon(node);
  const Outcome outcome = RunTest(As(kAda, TestCall(node, "bad_fp32")));
  EXPECT_THAT(outcome, Ends(1, "failed"));
  EXPECT_THAT(outcome.err, HasSubstr("only the tests of root and the daemon's user count"));
  EXPECT_TRUE(StaysFit(daemon));
}

TEST(GpuTestManners, OnASlurmNodeItNeedsADrainOrAJobOrForce) {
  FakeNode node({.gpus = 2});
  node.AddProcess({.pid = 50, .name = "slurmd"});
  const auto call = [&](const std::string& state, const std::vector<std::string>& args = {}) {
    chmod(node.files()
              .Write("slurm/scontrol", "#!/bin/sh\necho '   State=" + state + " X=1'\n")
              .c_str(),
          0755);
    return TestCall(node, "not_ready", args,
                    {.settings = {{"path.slurm", node.files() / "slurm"}}});
  };
  const auto gets_to_cuda = Ends(2, "CUDA does not start");
  EXPECT_THAT(RunTest(call("IDLE")), Fails(2, "Slurm may start a job here meanwhile"));
  EXPECT_THAT(RunTest(call("IDLE", {"--force"})), gets_to_cuda);
  EXPECT_THAT(RunTest(call("IDLE+DRAIN")), gets_to_cuda);
  EXPECT_THAT(RunTest(With(call("MIXED"), {"SLURM_JOB_ID=7"})),
              Fails(2, "this Slurm job has no GPU"));
  const Outcome own = RunTest(
      With(call("MIXED"), {"SLURM_JOB_ID=7", "CUDA_VISIBLE_DEVICES=" + node.gpu(1).uuid()}));
  EXPECT_THAT(own, Ends(2, "GPU 1: CUDA does not start"));
  EXPECT_THAT(own.out, Not(HasSubstr("GPU 0")));
}

TEST(GpuTestManners, UnderAKubeletItNeedsForce) {
  FakeNode node;
  node.AddPod("team", "trainer", "11111111-2222-3333-4444-555555555555", "main", "c0ffee");
  EXPECT_THAT(RunTest(TestCall(node)),
              Fails(2, "cordoned the node. To test all the same, add --force"));
}

TEST(GpuTestManners, AnEpilogTestsOnlyTheGpusThatTheEndingJobHadToItself) {
  FakeNode node({.gpus = 3});
  node.AddProcess({.pid = 50, .name = "slurmd"});
  node.files().Write("jobs/slurm-0@7", "7\n");
  node.files().Write("jobs/slurm-1@7", "7\n");
  node.files().Write("jobs/slurm-1@8", "8\n");
  const Daemon daemon(node, {.settings = {{"owners.job_map_dir", node.files() / "jobs"},
                                          {"owners.slurm_gpus", "2,1,0"}}});
  ASSERT_TRUE(daemon.Eventually("gputally_owner_held_seconds_total", {{"slurm_job", "8"}}, Gt(0)));

  EXPECT_THAT(
      RunTest(With(TestCall(node, "", {"--epilog"}), {"SLURM_JOB_ID=7", "SLURM_JOB_GPUS=0,1"})),
      Ends(0, "GPU 1: allocated to Slurm job 8"));
  EXPECT_TRUE(daemon.Eventually(kTestResult, {}, Eq(1)));
  EXPECT_TRUE(daemon.Page().Has(kTestResult, Where(node.gpu(2))));
  EXPECT_THAT(CudaLog(node), Not(HasSubstr(node.gpu(0).uuid())));
}

}  // namespace
}  // namespace gputally
