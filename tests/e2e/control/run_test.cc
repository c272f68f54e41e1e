// Which GPUs `gputally run` chooses, and how it becomes the job.

#include <list>
#include <set>

#include "e2e/harness/clients.h"
#include "e2e/harness/process_tree.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::Ge;
using testing::HasSubstr;

constexpr char kLeases[] = "gputally_scheduler_leases";

void AddStranger(FakeNode& node, const Daemon& daemon, int gpu, uint64_t memory = kGiB) {
  const int pid = 100 + gpu;
  node.AddProcess({.pid = pid, .uid = kBob});
  node.gpu(gpu).AddProcess({.pid = pid, .memory = memory});
  ASSERT_TRUE(daemon.Eventually("gputally_owner_memory_bytes", node.gpu(gpu), Eq(memory)));
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_memory_used_bytes", node.gpu(gpu), Ge(memory)));
}

TEST(Run, EightAtOnceGetEightGpus) {
  const FakeNode node({.gpus = 8});
  const Daemon daemon(node);
  // Stopped, the daemon finds all the requests there at the same instant.
  kill(daemon.pid(), SIGSTOP);
  std::list<HeldJob> jobs;
  for (int i = 0; i < 8; ++i) jobs.emplace_back(daemon);
  for (const HeldJob& job : jobs) {
    EXPECT_TRUE(Eventually([&] {
      return std::ranges::any_of(OpenFiles(job.pid()), [](const std::string& file) {
        return file.starts_with("socket:");
      });
    }));
  }
  kill(daemon.pid(), SIGCONT);

  std::set<std::string> gpus;
  for (HeldJob& job : jobs) {
    gpus.insert(job.Gpus());
    ASSERT_TRUE(daemon.Eventually(kLeases, Device(job.Gpus()), Eq(1)));
  }
  EXPECT_EQ(gpus.size(), 8);
}

TEST(Run, RanksByUsersAndThenByLoad) {
  FakeNode node({.gpus = 3});
  node.gpu(1).SetBusy(0.9);
  node.gpu(2).SetBusy(0.3);
  const Daemon daemon(node);
  AddStranger(node, daemon, 0);
  for (const FakeGpu& gpu : node.gpus()) ASSERT_TRUE(daemon.Observes(gpu, 0.5));
  std::list<HeldJob> jobs;
  for (const int gpu : {2, 1, 0, 2}) {
    EXPECT_EQ(jobs.emplace_back(daemon).Gpus(), node.gpu(gpu).uuid());
  }
  EXPECT_EQ(jobs.front().err(), "gputally: running on GPU 2 (" + node.gpu(2).uuid() + ")\n");
}

TEST(Run, TakesSeveralGpusOrNone) {
  FakeNode node({.gpus = 3});
  const Daemon daemon(node);
  HeldJob pair(daemon, {"--gpus", "2", "--exclusive"});
  EXPECT_EQ(pair.Gpus(), node.gpu(0).uuid() + "," + node.gpu(1).uuid());
  EXPECT_THAT(RunBriefly(daemon, {"--gpus=2"}), Fails(125, "1 suitable GPU, and the job needs 2"));
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive"}), Prints(node.gpu(2).uuid()));
}

TEST(Run, ALeaseCountsInEveryPool) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node,
                      {.settings = {{"scheduler.pools", "{b: {gpus: [1]}, n: {devices: 1}}"}}});
  const std::string uuid = node.gpu(1).uuid();
  HeldJob job(daemon, {"--pool", "b"});
  EXPECT_EQ(job.Gpus(), uuid);
  EXPECT_TRUE(daemon.Eventually(kLeases, Device(uuid, "b"), Eq(1)));
  EXPECT_EQ(daemon.Value(kLeases, Device(uuid)), 1);
  EXPECT_TRUE(daemon.Grows("gputally_scheduler_leased_seconds_total", Device(uuid), 0.3));
  EXPECT_EQ(daemon.Page().Sum("gputally_scheduler_busy_seconds_total"), 0);
  EXPECT_THAT(RunBriefly(daemon, {"--pool=n"}), Fails(125, "pool n holds no GPUs"));
  EXPECT_THAT(RunBriefly(daemon, {"--pool=x"}), Fails(125, "unknown pool 'x'"));
}

TEST(Run, PromisedMemoryCountsUntilItIsTakenAndNotTwice) {
  FakeNode node;
  const Daemon daemon(node);
  HeldJob job(daemon, {"--memory", "50GiB"});
  ASSERT_EQ(job.Gpus(), node.gpu(0).uuid());
  const auto expect_29_left = [&] {
    EXPECT_THAT(RunBriefly(daemon, {"--memory=30GiB"}), Fails(125, "GPU 0: only 29.2 GiB"));
    EXPECT_THAT(RunBriefly(daemon, {"--memory=29GiB"}), Prints(node.gpu(0).uuid()));
  };
  expect_29_left();

  constexpr int kChild = 2;
  node.MirrorProcess(job.pid());
  node.AddProcess({.pid = kChild, .parent = job.pid(), .start_time = uint64_t{1} << 40U});
  node.gpu(0).AddProcess({.pid = kChild, .memory = 40 * kGiB});
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_memory_used_bytes", node.gpu(0), Ge(40 * kGiB)));
  ASSERT_TRUE(daemon.Eventually(
      [](const Scrape& page) { return page.Sum("gputally_owner_memory_bytes") == 40 * kGiB; }));
  expect_29_left();
}

TEST(Run, ExclusiveNeedsAnUnusedGpuAndBarsLaterLeases) {
  FakeNode node({.gpus = 3});
  const Daemon daemon(node);
  AddStranger(node, daemon, 0);
  HeldJob shared(daemon);
  const std::string shared_gpu = shared.Gpus();
  HeldJob alone(daemon, {"--exclusive"});
  ASSERT_THAT((std::set{shared_gpu, alone.Gpus()}),
              Eq(std::set{node.gpu(1).uuid(), node.gpu(2).uuid()}));
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive"}), Fails(125, "GPU 0: in use"));
  EXPECT_THAT(RunBriefly(daemon, {"--gpus=2"}), Prints(node.gpu(0).uuid() + "," + shared_gpu));
}

TEST(Run, ExclusiveIsRefusedWhenProcessesAreNotKnown) {
  FakeNode node;
  const Daemon daemon(node, {.settings = {{"owners.enabled", "false"}}});
  EXPECT_THAT(RunBriefly(daemon, {"--exclusive"}), Fails(125, "owners.enabled"));
  EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(0).uuid()));
}

TEST(Run, ARefusalGivesTheReasonForEachGpu) {
  FakeNode node({.gpus = 8});
  node.gpu(2).Set(&Readings::memory_total, 8 * kGiB + node.gpu(2).readings().memory_reserved);
  node.gpu(3).AddInstance(1, "1g.10gb", 10 * kGiB);
  node.gpu(4).Set(&Readings::compute_mode, 2);
  node.gpu(5).Set(&Readings::compute_mode, 3);
  const Daemon daemon(node, {.settings = {{"scheduler.pools", "{first: {gpus: [0]}}"}}});
  HeldJob holder(daemon, {"--pool=first", "--exclusive"});
  ASSERT_EQ(holder.Gpus(), node.gpu(0).uuid());
  node.gpu(1).Fail(nvml::kGpuIsLost);
  AddStranger(node, daemon, 5);
  AddStranger(node, daemon, 6, 70 * kGiB);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", node.gpu(1), Eq(0)));
  std::string visible = "CUDA_VISIBLE_DEVICES=" + node.gpu(0).uuid();
  for (int i = 1; i < 7; ++i) visible += "," + node.gpu(i).uuid();

  EXPECT_THAT(RunBriefly(daemon, {"--memory=20GiB"}, {visible}),
              Fails(125, R"(gputally: pool default has 0 suitable GPUs, and the job needs 1
  GPU 0: leased exclusively
  GPU 1: unhealthy (down)
  GPU 2: has only 8 GiB of memory in all
  GPU 3: in MIG mode
  GPU 4: its compute mode is prohibited
  GPU 5: in use by a lease or a process
  GPU 6: only 9.2 GiB of memory is free and not promised
  GPU 7: not in CUDA_VISIBLE_DEVICES
)"));
}

TEST(Run, StaysWithinInheritedUuidsWithoutAskingCuda) {
  FakeNode node({.gpus = 4});
  const Daemon daemon(node);
  const std::string two = node.gpu(1).uuid() + "," + node.gpu(3).uuid();
  const std::vector<std::string> env = {"CUDA_VISIBLE_DEVICES=" + two,
                                        "GPUTALLY_PATH_CUDA_PROBE=" + node.files() / "none"};
  EXPECT_THAT(RunBriefly(daemon, {"--gpus=2"}, env), Prints(two));
  EXPECT_THAT(RunBriefly(daemon, {"--gpus=3"}, env), Fails(125, "GPU 0: not in CUDA_VISIBLE"));
}

TEST(Run, InheritedNumbersMeanWhatCudaSaysInTheCallersEnvironment) {
  FakeNode node({.gpus = 4});
  const Daemon daemon(node, {.settings = {{"collect.cuda", "false"}}});
  node.SetCudaOrder({2});
  node.SetProbeScript("[ $CUDA_VISIBLE_DEVICES/$CUDA_DEVICE_ORDER = 0/PCI_BUS_ID ] && exec cat " +
                      node.files() / "probe-report");
  EXPECT_THAT(RunBriefly(daemon, {"--path.cuda-probe", node.files() / "probe"},
                         {"CUDA_VISIBLE_DEVICES=0", "CUDA_DEVICE_ORDER=PCI_BUS_ID"}),
              Prints(node.gpu(2).uuid()));
}

TEST(Run, RefusesInheritedDevicesThatItCannotResolve) {
  FakeNode node;
  const Daemon daemon(node);
  node.SetCudaError("cudaErrorNoDevice");
  const auto run = [&](const std::string& devices, const std::string& probe = "probe") {
    return RunBriefly(daemon, {"--path.cuda-probe", node.files() / probe},
                      {"CUDA_VISIBLE_DEVICES=" + devices});
  };
  EXPECT_THAT(run("-1"), Fails(125, "cudaErrorNoDevice"));
  EXPECT_THAT(run("0", "none"), Fails(125, "cannot tell which GPUs CUDA_VISIBLE_DEVICES=0 means"));
  EXPECT_THAT(run(""), Fails(125, "hides every GPU"));
  EXPECT_THAT(run("MIG-1"), Fails(125, "only whole GPUs"));
}

TEST(Run, TheExitStatusIsTheJobs) {
  const FakeNode node;
  const Daemon daemon(node);
  EXPECT_EQ(daemon.Run({"run", "--", "sh", "-c", "exit 42"}).status, 42);
  EXPECT_THAT(daemon.Run({"run", "--", node.files() / "none"}), Fails(127, "cannot execute"));
  EXPECT_THAT(daemon.Run({"run", "--", node.files().Write("text", "")}),
              Fails(126, "cannot execute"));
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    HeldJob job(daemon);
    ASSERT_THAT(job.Gpus(), testing::StartsWith("GPU-"));
    job.Signal(signal);
    EXPECT_EQ(job.Wait(), 128 + signal);
  }
}

TEST(Run, TheJobHasThePidTheInputAndNoDescriptorOfGputally) {
  const FakeNode node;
  const Daemon daemon(node);
  Command command = daemon.Client({"run", "--", "sh", "-c", "cat; echo $$; ls -l /proc/$$/fd"});
  command.input = "input ";
  Process job(command);
  ASSERT_EQ(job.Wait(), 0);
  EXPECT_THAT(job.out(), testing::StartsWith("input " + std::to_string(job.pid()) + "\n"));
  EXPECT_THAT(job.out(), testing::Not(HasSubstr("socket:")));
}

TEST(Run, TheJobsArgumentsAreLeftAlone) {
  const FakeNode node;
  const Daemon daemon(node);
  const std::vector<std::vector<std::string>> cases = {
      {"--help", "--gpus", "9", "", "a b"}, {"--", "x", "--"}, {"--"}, {"status", "-h", "++", "x"}};
  for (const std::vector<std::string>& arguments : cases) {
    std::string expected;
    for (const std::string& argument : arguments) expected += "[" + argument + "]";
    for (std::vector<std::string> call : {std::vector<std::string>{"run", "--", "printf", "[%s]"},
                                          {"run", "--wait", "printf", "[%s]"}}) {
      call.insert(call.end(), arguments.begin(), arguments.end());
      EXPECT_EQ(daemon.Run(call).out, expected);
    }
  }
}

TEST(Run, AClosedStderrDoesNotStopTheJob) {
  const FakeNode node;
  const Daemon daemon(node);
  Command command = daemon.Client({"run", "--", "echo", "ran"});
  command.args.insert(command.args.begin(), {"sh", "-c", R"(exec "$@" 2>&-)", "sh"});
  EXPECT_THAT(RunCommand(command), Prints("ran"));
}

}  // namespace
}  // namespace gputally
