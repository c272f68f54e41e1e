#include "e2e/usage/support.h"

namespace gputally::usage_test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::Eq;
using testing::Gt;
using testing::HasSubstr;
using testing::Not;

TEST(Receipt, AsTheLastLineOfAJobItTellsWhatWasWastedAndWhatStruck) {
  FakeNode node({.gpus = 3});
  const Daemon daemon(node, WithJobMap(node));
  for (const char* file : {"jobs/1", "jobs/2"}) {
    node.files().Write(file, "501 user=ada account=physics\n");
  }
  node.AddProcess({.pid = 100, .cgroup = InJob(501)});
  FakeGpu& gpu = node.gpu(1);
  gpu.AddProcess({.pid = 100, .memory = 30 * kGiB});
  // Work that precedes the first sight of its process may be nobody's.
  ASSERT_TRUE(daemon.Eventually(owner_test::kProcesses, gpu, Eq(1)));
  ASSERT_TRUE(Work(daemon, gpu, 1, 2));
  ASSERT_TRUE(Eventually([&] { return gpu.EventRegistrations() > 0; }));
  gpu.RaiseXid(48);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_state", {gpu, {{"state", "unfit"}}}, Eq(1)));
  node.EndProcess(100);

  Command command = ClientOn(node, {"job"});
  command.env = {"SLURM_JOB_ID=501"};
  const Outcome outcome = RunCommand(command);
  EXPECT_THAT(
      outcome.out,
      AllOf(HasSubstr("Owner  ada account=physics slurm_job=501\n"), HasSubstr("still running"),
            ContainsRegex("\n1 .* 30 GiB / 79.6 GiB"), HasSubstr("\nGPU 2 was never used.\n"),
            Not(HasSubstr("GPU 1 was never")),
            ContainsRegex("\nGPU 1 had Xid 48 at [-0-9 ]+:[0-9]{2}: .* The hardware was at fault")))
      << outcome;

  const double busy = SettledBusySeconds(daemon, gpu);
  const Json receipt = JsonOf(ClientOn(node, {"job", "501", "--json"}));
  EXPECT_NEAR(receipt["gpus"][0]["busy_seconds"], busy, 1e-6);
  EXPECT_EQ(receipt["gpus"][0]["peak_memory_bytes"], 30 * kGiB);
  EXPECT_THAT(receipt["findings"], testing::Contains("GPU 2 was never used."));
  EXPECT_THAT(RunCommand(ClientOn(node, {"job", "502"})), Fails(1, "no record that job '502'"));
}

TEST(Receipt, WithNoJobItIsTheCallersLatestUseUpToThisMoment) {
  FakeNode node;
  const Daemon daemon(node, {.settings = {{"collect.interval", "2s"}}});
  Command command = ClientOn(node, {"job", "--json"});
  command.env.push_back("GPUTALLY_PATH_PROCFS=" + node.files() / "proc");
  EXPECT_THAT(RunCommand(command), Fails(1, "no record that"));
  node.AddProcess({.pid = 100, .uid = getuid()});
  node.gpu(0).AddProcess({.pid = 100});
  EXPECT_EQ(JsonOf(command)["running"], true);
  node.EndProcess(100);
  EXPECT_EQ(JsonOf(command)["running"], false);
}

TEST(Receipt, AStallShowsInTheMetricsInStatusAndInTheReceipt) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  node.AddProcess({.pid = 100, .cgroup = InJob(501)});
  gpu.AddProcess({.pid = 100});
  gpu.SetBusy(1);
  gpu.SetActivity(nvml::kGpmGraphics, 100);
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_state", {{"state", "stalled"}}, Eq(1)));
  EXPECT_TRUE(daemon.Grows("gputally_gpu_stalled_seconds_total", gpu, 1));
  EXPECT_THAT(daemon.Run({"status"}).out, HasSubstr("  stalled  "));
  EXPECT_THAT(RunCommand(ClientOn(node, {"job", "501"})).out, HasSubstr("GPU 0 was stalled for"));

  gpu.SetActivity(nvml::kGpmFp32, 1.25);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_state", {{"state", "working"}}, Eq(1)));
  EXPECT_EQ(daemon.Page().Find("gputally_gpu_state").size(), 1U);
}

TEST(Receipt, AnIdleOwnerWithMuchMemoryIsFlaggedBesideABusyOne) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  node.AddProcess({.pid = 100, .cgroup = InJob(501)});
  node.AddProcess({.pid = 101, .cgroup = InJob(502)});
  gpu.AddProcess({.pid = 100, .memory = 40 * kGiB});
  gpu.AddProcess({.pid = 101, .memory = 20 * kGiB, .busy = 0.9});
  gpu.SetBusy(0.9);
  const Daemon daemon(node, owner_test::Paced());
  const char* flag = "gputally_owner_idle_memory_bytes";
  EXPECT_TRUE(daemon.Eventually(flag, {{"slurm_job", "501"}}, Gt(0)));
  EXPECT_EQ(daemon.Value(flag, {{"slurm_job", "502"}}), 0);
  EXPECT_THAT(daemon.Run({"status"}).out,
              ContainsRegex("slurm_job=501: [^\n]*idle with that memory"));
  EXPECT_THAT(RunCommand(ClientOn(node, {"job", "501"})).out,
              HasSubstr("GPU 0 held 40 GiB for this job, which did next to no work."));
  EXPECT_THAT(RunCommand(ClientOn(node, {"job", "502"})).out, HasSubstr("is an estimate"));
}

}  // namespace
}  // namespace gputally::usage_test
