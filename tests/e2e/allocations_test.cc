#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>

#include "e2e/owner_support.h"
#include "support/require.h"

namespace gputally::owner_test {
namespace {

using testing::Eq;

constexpr char kAllocated[] = "gputally_owner_allocated";
constexpr char kSourceUp[] = "gputally_source_up";

TEST(Allocations, AJobAndItsLaterProcessesAreOneOwnerWithItsAccount) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node, Paced(WithJobMap(node)));
  const std::string file =
      node.files().Write("jobs/" + node.gpu(1).uuid(), "501 user=ada account=physics\n");
  const Where job(node.gpu(1), {{"user", "ada"}, {"account", "physics"}, {"slurm_job", "501"}});
  EXPECT_TRUE(daemon.Eventually(kAllocated, job, Eq(1)));
  EXPECT_TRUE(daemon.Grows(kHeld, job, 0.5));

  node.AddProcess({.pid = 100, .uid = 4242, .cgroup = InJob(501)});
  node.gpu(1).AddProcess({.pid = 100});
  node.AddProcess({.pid = 101});
  node.gpu(0).AddProcess({.pid = 101});
  EXPECT_TRUE(daemon.Eventually(kProcesses, job, Eq(1)));
  EXPECT_TRUE(daemon.Eventually(kAllocated, node.gpu(0), Eq(0)));
  EXPECT_EQ(daemon.Page().Find(kHeld, Where(node.gpu(1))).size(), 1U);

  node.EndProcess(100);
  std::filesystem::remove(file);
  EXPECT_TRUE(daemon.EventuallyAbsent(kAllocated, job));
}

TEST(Allocations, AWritersSignOfLifeLapsesLikeAnyLine) {
  const FakeNode node;
  node.files().Write("jobs/writer", "until=1\n");
  const Daemon daemon(node, Paced(WithJobMap(node)));
  EXPECT_TRUE(daemon.EventuallyLogs("is the program that writes it running?"));
  node.files().Write("jobs/writer", "until=99999999999\n");
  EXPECT_TRUE(daemon.Eventually(kSourceUp, {{"source", "job_map"}}, Eq(1)));
}

TEST(Allocations, AFileThatCannotBeUsedIsNamedOnceAndTheOthersCount) {
  REQUIRE_ROOT();
  FakeNode node({.gpus = 2});
  DaemonOptions options = Paced(WithJobMap(node));
  options.uid = 4242;
  node.files().Write("jobs/0", "501\n");
  const Daemon daemon(node, options);
  const auto is_named = [&](const std::string& file, const std::string& complaint) {
    EXPECT_TRUE(daemon.EventuallyLogs(complaint));
    EXPECT_TRUE(daemon.Eventually(kSourceUp, {{"source", "job_map"}}, Eq(0)));
    EXPECT_TRUE(daemon.Grows(kHeld, {{"slurm_job", "501"}}, 1));
    EXPECT_EQ(daemon.LogLines(complaint), 1);
    std::filesystem::remove(file);
    EXPECT_TRUE(daemon.Eventually(kSourceUp, {{"source", "job_map"}}, Eq(1)));
  };
  const std::string file = node.files().Write("jobs/1", "502\n");
  ASSERT_EQ(chmod(file.c_str(), 0600), 0);
  is_named(file, "jobs/1 cannot be read: Permission denied");
  std::filesystem::create_symlink("0", file);
  is_named(file, "jobs/1 is a link");
  is_named(node.files().Write("jobs/9", "503\n"), "which GPU 9 is: it fits no GPU");
}

TEST(Allocations, AJobHoldsItsGpuThroughAPause) {
  FakeNode node;
  const DaemonOptions options = Paced(WithJobMap(node));
  const Daemon daemon(node, options);
  ASSERT_EQ(daemon.Run({"pause"}).status, 0);
  const auto reads = [&] {
    return daemon.Value("gputally_source_last_success_timestamp_seconds", {{"source", "job_map"}})
        .value();
  };
  const std::string file = node.files().Write("jobs/0", "501\n");
  const double written = reads();
  ASSERT_TRUE(daemon.Eventually([&](const Scrape&) { return reads() > written + 3; }));
  std::filesystem::remove(file);
  const double removed = reads();
  ASSERT_TRUE(daemon.Eventually([&](const Scrape&) { return reads() > removed + 1; }));
  ASSERT_EQ(daemon.Run({"resume"}).status, 0);
  EXPECT_TRUE(daemon.Eventually(kHeld, {{"slurm_job", "501"}}, testing::Gt(1.5)));
}

TEST(Allocations, AJobsCgroupWithoutScontrolIsSaidOnceAndCostsNothingElse) {
  FakeNode node;
  const Daemon daemon(node, Paced({.settings = {{"path.slurm", node.files() / "nowhere"}}}));
  EXPECT_TRUE(daemon.Eventually(kSourceUp, {{"source", "slurm"}}, Eq(1)));
  node.files().Write("sys/fs/cgroup" + SlurmCgroup(7) + "/cgroup.procs", "");
  node.AddProcess({.pid = 100, .cgroup = InJob(7)});
  node.gpu(0).AddProcess({.pid = 100});
  EXPECT_TRUE(daemon.Eventually(kSourceUp, {{"source", "slurm"}}, Eq(0)));
  EXPECT_TRUE(daemon.Grows(kHeld, {{"slurm_job", "7"}}, 4));
  EXPECT_EQ(daemon.LogLines("nowhere/scontrol: No such file"), 1);
}

}  // namespace
}  // namespace gputally::owner_test
