// What `gputally run` makes of allocations, background processes, load and memory.

#include <filesystem>

#include "e2e/harness/clients.h"

namespace gputally {
namespace {

using testing::Eq;
using enum fake::Function;

constexpr uint64_t kMiB = kGiB / 1024;
constexpr char kProcesses[] = "gputally_gpu_processes";
constexpr char kHiddenLine[] = "cannot see the host's pids";

void Start(FakeNode& node, int gpu, const GpuProcess& process, const std::string& name = "job") {
  node.AddProcess({.pid = process.pid, .uid = kBob, .name = name});
  node.gpu(gpu).AddProcess(process);
}

TEST(Placement, KeepsOffAGpuThatSlurmGaveAway) {
  FakeNode node({.gpus = 2});
  node.files().Write("jobs/0", "501\n");
  const Daemon daemon(node, {.settings = {{"owners.job_map_dir", node.files() / "jobs"}}});
  ASSERT_TRUE(daemon.Eventually("gputally_owner_processes", {{"slurm_job", "501"}}, Eq(0)));
  EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(1).uuid()));
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive", "--gpus=2"}),
              Fails(125, "GPU 0: allocated to Slurm job 501"));

  HeldJob waiting(daemon, {"--exclusive", "--gpus=2", "--wait"});
  ASSERT_TRUE(waiting.Waits());
  std::filesystem::remove(node.files() / "jobs/0");
  EXPECT_EQ(waiting.Gpus(), node.gpu(0).uuid() + "," + node.gpu(1).uuid());
}

TEST(Placement, AGpuThatOnlyDrawsADesktopIsFree) {
  FakeNode node({.gpus = 2});
  Start(node, 0, {.pid = 100});
  node.gpu(0).SetBusy(1);
  Start(node, 1, {.pid = 101, .memory = 4 * kMiB, .lists = fake::kGraphics});
  Start(node, 1, {.pid = 102, .memory = 300 * kMiB, .lists = fake::kGraphics});
  node.gpu(1).SetBusy(0.03);
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(node.gpu(1), 0.5));
  EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(1).uuid()));
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive"}), Prints(node.gpu(1).uuid()));
}

TEST(Placement, ExclusiveProcessModeAdmitsAJobBesideAnIdleMpsServer) {
  FakeNode node;
  node.gpu(0).Set(&Readings::compute_mode, 3);
  Start(node, 0, {.pid = 100, .memory = 66 * kMiB}, "nvidia-cuda-mps-server");
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually(kProcesses, {}, Eq(1)));
  EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(0).uuid()));
}

TEST(Placement, AJobCannotPassForABackgroundProcess) {
  FakeNode node({.gpus = 5});
  Start(node, 0, {.pid = 100}, "nvidia-cuda-mps-server");
  Start(node, 1, {.pid = 101, .memory = 4 * kMiB}, "Xorg");
  Start(node, 2, {.pid = 102, .memory = 4 * kMiB, .lists = fake::kCompute | fake::kGraphics});
  Start(node, 3, {.pid = 103, .memory = 8 * kGiB, .lists = fake::kGraphics});
  Start(node, 4, {.pid = 104, .memory = 66 * kMiB}, "nvidia-cuda-mps-server");
  node.gpu(4).SetBusy(1);
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(node.gpu(4), 1.5));
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive"}), Fails(125, "has 0 suitable GPUs"));
}

TEST(Placement, PrefersTwoIdleProcessesToOneBusyOneUntilALeaseIsThere) {
  FakeNode node({.gpus = 2});
  Start(node, 0, {.pid = 100});
  node.gpu(0).SetBusy(0.95);
  Start(node, 1, {.pid = 101});
  Start(node, 1, {.pid = 102});
  const Daemon daemon(node);
  for (const FakeGpu& gpu : node.gpus()) ASSERT_TRUE(daemon.Observes(gpu, 0.5));
  HeldJob first(daemon);
  EXPECT_EQ(first.Gpus(), node.gpu(1).uuid());
  EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(0).uuid()));
}

TEST(Placement, UnifiedMemoryIsTheHosts) {
  FakeNode node;
  for (const Function call : {kDeviceGetMemoryInfo, kDeviceGetMemoryInfo_v2}) {
    node.gpu(0).Inject(call, Fault::Error(nvml::kNotSupported));
  }
  const Daemon daemon(node);
  EXPECT_THAT(RunBriefly(daemon, {"--memory=64MiB"}), Prints(node.gpu(0).uuid()));
  EXPECT_THAT(RunBriefly(daemon, {"--memory=400GiB"}), Fails(125, "only 384 GiB of memory is"));
  EXPECT_THAT(RunBriefly(daemon, {"--memory=600GiB", "--wait"}), Fails(125, "has only 512 GiB"));
}

TEST(Placement, AGpuInUseWithAnEmptyProcessListIsNotFree) {
  FakeNode node({.gpus = 2});
  for (FakeGpu& gpu : node.gpus()) {
    gpu.SetBusy(1);
    gpu.Set(&Readings::memory_used, 20 * kGiB);
  }
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.EventuallyLogs(kHiddenLine));
  ASSERT_TRUE(daemon.Observes(node.gpu(1), 0.5));
  EXPECT_FALSE(daemon.Page().Has(kProcesses));
  EXPECT_EQ(daemon.Page().Sum("gputally_gpu_unreadable", {{"part", "processes"}}), 2);
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive"}), Fails(125, "its processes are not known"));

  node.gpu(1).SetBusy(0);
  node.gpu(1).Set(&Readings::memory_used, 0);
  ASSERT_TRUE(daemon.Eventually(kProcesses, node.gpu(1), Eq(0)));
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive"}), Prints(node.gpu(1).uuid()));
  EXPECT_EQ(daemon.LogLines(kHiddenLine), 1);
}

TEST(Placement, MemoryWithNoProcessIsSuspectOnlyOutsideTheHostsPidNamespace) {
  for (const bool host : {true, false}) {
    FakeNode node;
    node.gpu(0).Set(&Readings::memory_used, 20 * kGiB);
    std::filesystem::create_directories(node.files() / "proc/self/ns");
    std::filesystem::create_symlink(host ? "pid:[4026531836]" : "pid:[4026532200]",
                                    node.files() / "proc/self/ns/pid");
    const Daemon daemon(node);
    ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.5));
    EXPECT_EQ(daemon.Page().Has(kProcesses), host);
  }
}

}  // namespace
}  // namespace gputally
