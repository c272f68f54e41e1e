// GPUs that are weak by their readings alone, and each board's history.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "support.h"
#include "support/http_client.h"

namespace gputally {
namespace {

using nlohmann::json;
using testing::Eq;
using testing::HasSubstr;
using testing::Not;

void SetLinks(FakeGpu& gpu, unsigned up) {
  gpu.Update([up](Readings& readings) {
    readings.link_count = 18;
    for (unsigned link = 0; link < 18; ++link) readings.links[link].up = link < up;
  });
}

TEST(WeakGpus, ANodeThatComesBackFromRepairIsFitButSaysWhatIsWeak) {
  FakeNode node({.gpus = 4});
  for (FakeGpu& gpu : node.gpus()) {
    SetLinks(gpu, gpu.index() == 2 ? 6 : 18);
    gpu.SetBusy(1);
  }
  node.gpu(1).Set(&Readings::pcie_lanes, 4);
  node.gpu(3).Set(&Readings::power_limit_milliwatts, 200'000);
  node.AddProcess(
      {.pid = 100, .uid = kAda, .cgroup = "0::/system.slice/slurmstepd.scope/job_7/step_0"});
  node.gpu(1).AddProcess({.pid = 100, .busy = 1});
  const std::string weak =
      "GPU 1: weak (pcie_width); GPU 2: weak (nvlinks); GPU 3: weak (power_limit)\n";
  const DaemonOptions options{.settings = {{"owners.slurm", "false"}}};
  {
    const Daemon daemon(node, options);
    ASSERT_TRUE(Says(daemon, "fit: 4 GPUs; " + weak));
    EXPECT_THAT(daemon.Run({"check", "--strict"}), Ends(1, "unfit: " + weak));
    EXPECT_THAT(daemon.Run({"check", "--strict", "--gpu", "0"}), Prints("fit: GPU 0"));
    EXPECT_TRUE(daemon.Eventually(kWeak, {node.gpu(2), {{"reason", "nvlinks"}}}, Eq(1)));
    EXPECT_THAT(daemon.Run({"status"}).out,
                HasSubstr("power limit: 200 W, where a twin has 700 W"));
    EXPECT_THAT(HttpGet(daemon.port(), "/").body, HasSubstr("4 of 4 healthy, 3 weak"));
    EXPECT_THAT(daemon.Run({"job", "7"}).out,
                HasSubstr("GPU 1 may have slowed the job, as it was weak, pcie_width: PCIe lanes "
                          "under load: 4, where a twin has 16."));
  }
  // A restart forgets none of it, though the link cannot be judged while it is idle.
  for (FakeGpu& gpu : node.gpus()) gpu.SetBusy(0);
  const Daemon daemon(node, options);
  ASSERT_TRUE(daemon.Observes(node.gpu(1), 1));
  EXPECT_TRUE(Says(daemon, "fit: 4 GPUs; " + weak));

  node.gpu(3).Set(&Readings::power_limit_milliwatts, 700'000);
  EXPECT_THAT(daemon.Run({"clear-fault", "--weak", "2"}).out, HasSubstr("accepted nvlinks"));
  node.gpu(1).Set(&Readings::pcie_lanes, 16);
  node.gpu(1).SetBusy(1);
  EXPECT_TRUE(Says(daemon, "fit: 4 GPUs\n"));
}

TEST(Boards, GiveAVendorTheEvidenceAndNoName) {
  FakeNode node({.gpus = 2});
  const std::string serial = node.gpu(1).readings().serial;
  node.AddProcess({.pid = 4242, .uid = kAda});
  node.gpu(1).AddProcess({.pid = 4242});
  Daemon daemon(node);
  for (unsigned time = 1; time <= 3; ++time) {
    node.gpu(1).Set(&Readings::remapped_uncorrectable, time);
    ASSERT_TRUE(daemon.Eventually("gputally_gpu_remapped_rows_total",
                                  {node.gpu(1), {{"cause", "uncorrectable"}}}, Eq(time)));
    node.LogXid(node.gpu(1), 48, "pid=4242, name=ada, thesis, An uncorrectable double bit error");
    ASSERT_TRUE(Says(daemon, "unfit: GPU 1: xid 48"));
    ASSERT_EQ(daemon.Run({"clear-fault", serial}).status, 0);
  }
  EXPECT_TRUE(Says(daemon, "fit: 2 GPUs; GPU 1: weak (repeated_faults)"));
  EXPECT_THAT(daemon.Run({"boards"}).out,
              testing::ContainsRegex(serial + ".*GPU 1 +3 +xid 48 x3 +3 "));
  EXPECT_THAT(daemon.Run({"events", "--gpu", serial}).out, HasSubstr("Xid 48"));
  EXPECT_THAT(daemon.Run({"boards", "1234"}), Fails(2, "no board is named '1234'"));

  ASSERT_EQ(daemon.Stop(SIGKILL), 128 + SIGKILL);
  const Outcome evidence =
      daemon.Run({"boards", serial, "--state.directory", node.state_directory()});
  for (const char* part : {"NVIDIA H100 80GB HBM3", "96.00.99.00.01", "under driver 580.178.04",
                           "3 for uncorrectable", "): 48, An uncorrectable double bit error\n"})
    EXPECT_THAT(evidence.out, HasSubstr(part));
  for (const char* name : {"4242", "61200", "ada", "thesis", "pid=", "name="})
    EXPECT_THAT(evidence.out, Not(HasSubstr(name)));
}

TEST(Boards, OneThatMovedToAnotherNodeHasOneHistory) {
  FakeNode first({.gpus = 2});
  FakeNode second({.gpus = 1, .machine = 1});
  const Readings moved = first.gpu(1).readings();
  {
    const Daemon daemon(first);
    first.LogXid(first.gpu(1), 48);
    ASSERT_TRUE(Says(daemon, "unfit: GPU 1: xid 48"));
  }
  first.gpu(1).SetText(&Readings::uuid, "GPU-99999999-0000-0000-0000-000000000000");
  first.gpu(1).SetText(&Readings::serial, "1659999999999");
  first.Reboot();
  second.gpu(0).SetText(&Readings::uuid, moved.uuid);
  second.gpu(0).SetText(&Readings::serial, moved.serial);
  const Daemon old_home(first);
  const Daemon new_home(second);
  second.LogXid(second.gpu(0), 119);
  ASSERT_TRUE(Says(new_home, "unfit: GPU 0: xid 119"));
  ASSERT_TRUE(Says(old_home, "fit: 2 GPUs"));
  EXPECT_THAT(old_home.Run({"boards"}).out, HasSubstr("gone; was GPU 1"));

  const std::string nodes =
      fmt::format("127.0.0.1:{},127.0.0.1:{}", old_home.port(), new_home.port());
  EXPECT_EQ(json::parse(old_home.Run({"boards", "--json", "--nodes", nodes}).out).size(), 3);
  const json board =
      json::parse(old_home.Run({"boards", moved.serial, "--json", "--nodes", nodes}).out).at(0);
  EXPECT_EQ(board.at("node"), fmt::format("127.0.0.1:{}", new_home.port()));
  ASSERT_EQ(board.at("faults").size(), 2);
  EXPECT_EQ(board.at("faults").at(0).at("title"), "xid 48");
  EXPECT_EQ(board.at("faults").at(0).at("node"), fmt::format("127.0.0.1:{}", old_home.port()));
}

TEST(Boards, ASerialNumberNamesAGpuInTheSettings) {
  FakeNode node({.gpus = 3});
  const Daemon daemon(
      node, {.config = fmt::format("collect.skip_gpus: [{}]\n"
                                   "scheduler.pools: {{one: {{gpus: [{}]}}}}\n",
                                   node.gpu(0).readings().serial, node.gpu(2).readings().serial)});
  EXPECT_TRUE(Says(daemon, "fit: 2 GPUs"));
  EXPECT_THAT(daemon.Run({"next", "--pool", "one"}), Prints(node.gpu(2).uuid()));
}

TEST(ExpectedGpus, AFreshNodeWithOneTooFewIsUnfit) {
  FakeNode node({.gpus = 3});
  const DaemonOptions options{.settings = {{"health.expect_gpus", "4"}}};
  {
    const Daemon daemon(node, options);
    EXPECT_TRUE(Says(daemon, "unfit: GPU 3: missing (health.expect_gpus is 4)"));
    EXPECT_EQ(daemon.Run({"clear-fault", "all"}).status, 1);
  }
  node.AddGpu();
  node.Reboot();
  EXPECT_TRUE(Says(Daemon(node, options), "fit: 4 GPUs"));
}

TEST(ExpectedGpus, ANodeWithNoneAtAllIsUnfitToo) {
  FakeNode node({.gpus = 0});
  node.RemoveLibrary();
  const Daemon daemon(node, {.settings = {{"health.expect_gpus", "2"}, {"collect.timeout", "1s"}}});
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0,1: missing (health.expect_gpus is 2)"));
}

}  // namespace
}  // namespace gputally
