// The job map as Slurm's prologs write it, with Slurm's files beside it.

#include <gtest/gtest.h>

#include "e2e/owner_support.h"

namespace gputally::owner_test {
namespace {

using testing::Eq;

constexpr char kAllocated[] = "gputally_owner_allocated";

TEST(SlurmPositions, AJobAndAUidAreOneOwnerOnTheGpuThatSlurmsFilesGive) {
  FakeNode node({.gpus = 4});
  DaemonOptions options = Paced(WithJobMap(node));
  options.settings["path.gres_conf"] = node.files().Write("slurm/gres.conf", "include gpus.conf\n");
  options.settings["owners.slurm_node"] = "n1";
  // The GPU with index 3 has minor 2.
  node.files().Write(
      "slurm/gpus.conf",
      "Name=gpu Type=t400 File=/dev/nvidia0\nName=gpu Type=a100 File=/dev/nvidia2\n");
  node.files().Write("slurm/slurm.conf", "NodeName=n[1-2] Gres=gpu:a100:1\n");
  node.files().Write("jobs/slurm-0", "4711 4001\n");
  const Daemon daemon(node, options);
  node.AddProcess({.pid = 100, .uid = 4001, .cgroup = InJob(4711)});
  node.gpu(3).AddProcess({.pid = 100});
  const Where job(node.gpu(3), {{"user", "4001"}, {"slurm_job", "4711"}});
  EXPECT_TRUE(daemon.Eventually(kProcesses, job, Eq(1)));
  EXPECT_TRUE(daemon.Eventually(kAllocated, job, Eq(1)));
  EXPECT_EQ(daemon.Page().Find(kHeld, Where(node.gpu(3))).size(), 1U);
}

TEST(SlurmPositions, AJobThatWorksElsewhereIsChargedByProcessAndTheSourceSaysSo) {
  FakeNode node({.gpus = 2});
  DaemonOptions options = Paced(WithJobMap(node));
  options.settings["path.gres_conf"] = node.files().Write("gres.conf", "AutoDetect=full\n");
  options.settings["path.slurm"] = node.files() / "nowhere";
  node.files().Write("jobs/slurm-0", "4711 user=ada\n");
  const Daemon daemon(node, options);
  ASSERT_TRUE(daemon.Eventually(kAllocated, node.gpu(0), Eq(1)));
  node.AddProcess({.pid = 100, .cgroup = InJob(4711)});
  node.gpu(1).AddProcess({.pid = 100, .busy = 1});
  node.gpu(1).SetBusy(1);
  EXPECT_TRUE(daemon.Eventually("gputally_source_up", {{"source", "job_map"}}, Eq(0)));
  EXPECT_TRUE(daemon.EventuallyLogs("but job 4711 is on " + node.gpu(1).uuid()));
  EXPECT_TRUE(daemon.EventuallyAbsent(kAllocated, node.gpu(0)));
  EXPECT_TRUE(daemon.Grows(kHeld, Where(node.gpu(1), {{"slurm_job", "4711"}}), 0.5));
}

}  // namespace
}  // namespace gputally::owner_test
