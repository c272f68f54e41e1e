#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <random>

#include "base/file.h"
#include "base/gzip.h"
#include "e2e/usage/support.h"
#include "model/accounting/usage_record.h"
#include "store/sqlite.h"

namespace gputally::usage_test {
namespace {

using owner_test::kHeld;
using testing::Gt;

void StartJob(FakeNode& node) {
  node.AddProcess({.pid = 100, .cgroup = InJob(501)});
  node.gpu(0).AddProcess({.pid = 100});
  node.gpu(0).SetBusy(0.5);
}

TEST(Restart, NoCounterFallsHoweverOftenTheDaemonIsKilled) {
  FakeNode node;
  StartJob(node);
  BillWatch watch;
  std::random_device random;
  for (int run = 0; run < 10; ++run) {
    Daemon daemon(node, {.settings = {{"collect.timeout", "30s"}}});
    watch.ExpectNoneFell(daemon.Page());
    ASSERT_TRUE(daemon.Grows(kUsageHeld, {}, 0.1 * (1 + random() % 4)));
    // The kill comes right after a new value has been served.
    const std::optional<double> before = daemon.Value(kHeld);
    ASSERT_TRUE(daemon.Eventually([&](const Scrape& page) {
      watch.ExpectNoneFell(page);
      return page.Value(kHeld) > before;
    }));
    daemon.Stop(SIGKILL);
  }
  EXPECT_EQ(ReportBy(node, "slurm_job").at("501")["jobs"], 1);
}

TEST(Restart, WhatWasCountedInTheSettleTimeIsShownAfterwards) {
  FakeNode node;
  {
    StartJob(node);
    const Daemon daemon(node, {.settings = {{"owners.settle", "1h"}}});
    ASSERT_TRUE(daemon.Eventually(kUsageHeld, {}, Gt(1)));
    EXPECT_EQ(daemon.Value(kHeld), 0);
  }
  node.EndProcess(100);
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually(kHeld, {{"slurm_job", "501"}}, Gt(1)));
}

TEST(Restart, ACleanStopBillsTheTimeSinceTheLastInterval) {
  FakeNode node;
  StartJob(node);
  Daemon daemon(node, {.settings = {{"collect.interval", "1m"}}});
  const auto lists = [&] {
    return node.gpu(0).Calls(Function::kDeviceGetComputeRunningProcesses_v3);
  };
  ASSERT_TRUE(Eventually([&, before = lists()] { return lists() >= before + 4; }));
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_GT(ReportBy(node, "slurm_job").at("501")["held_seconds"], 2);
}

TEST(Restart, CountersThatCouldNotBeWrittenStartAfreshAndNeverLower) {
  FakeNode node;
  StartJob(node);
  const std::string file = node.state_directory() + "/counters.json.gz";
  Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually(kHeld, {}, Gt(0.5)));
  ASSERT_TRUE(std::filesystem::exists(file));
  ASSERT_TRUE(
      Eventually([&] { return unlink(file.c_str()) == 0 && mkdir(file.c_str(), 0700) == 0; }));
  EXPECT_TRUE(daemon.Grows(kHeld, {}, 1));
  daemon.Stop(SIGKILL);
  node.EndProcess(100);
  const Daemon next(node);
  EXPECT_FALSE(next.Page().Has(kHeld, {{"slurm_job", "501"}}));
  EXPECT_TRUE(next.Page().Has(kUsageHeld));
}

TEST(Restart, AnOldFileThatCannotBeOverwrittenIsRemoved) {
  FakeNode node;
  StartJob(node);
  const std::string file = node.state_directory() + "/counters.json.gz";
  Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually(kHeld, {}, Gt(0.5)));
  // A link can be read, but gputally writes through none.
  std::filesystem::copy_file(file, file + ".old");
  std::filesystem::create_symlink(file + ".old", file + ".link");
  std::filesystem::rename(file + ".link", file);
  ASSERT_TRUE(daemon.Grows(kHeld, {}, 1));
  EXPECT_FALSE(std::filesystem::is_symlink(file));
}

TEST(Restart, TheCountersGoOnFromAFileOfFormatOne) {
  FakeNode node;
  StartJob(node);
  ASSERT_TRUE(Daemon(node).Eventually(kHeld, {}, Gt(0)));
  node.EndProcess(100);
  const std::string path = node.state_directory() + "/counters.json.gz";
  Json file = Json::parse(R"({"version":1,"accounts":[{"instance":-1,
      "owner":{"user":"root","slurm_job":"501"},
      "total":{"held_seconds":1234.5,"busy_seconds":600.0,"energy_joules":9000.0},
      "opening":{"held_seconds":0.0,"busy_seconds":0.0,"energy_joules":0.0},
      "shown_from_monotonic_us":1,"came_monotonic_us":1,"has_busy":true,"has_energy":true}]})");
  const Json latest = Json::parse(ReadGzipFile(path).value());
  file["boot_id"] = latest["boot_id"];
  file["accounts"][0]["uuid"] = latest["accounts"][0]["uuid"];
  ASSERT_TRUE(OverwriteGzipFile(path, file.dump(), 0600));
  for (int run = 0; run < 2; ++run) {
    EXPECT_TRUE(Daemon(node).Eventually(kHeld, {{"slurm_job", "501"}}, testing::Eq(1234.5)));
  }
}

TEST(Restart, AKillLosesNoMoreThanAnIntervalThoughNothingWasCommitted) {
  FakeNode node;
  StartJob(node);
  Daemon daemon(node, {.settings = {{"collect.interval", "500ms"}}});
  ASSERT_TRUE(daemon.Eventually(kHeld, {}, Gt(1.7)));
  const double served = daemon.Page().Sum(kHeld);
  ASSERT_TRUE(daemon.Grows(kHeld, {}, 0.4));
  daemon.Stop(SIGKILL);
  node.EndProcess(100);
  const double held = ReportBy(node, "slurm_job").at("501")["held_seconds"];
  EXPECT_GE(held, served);
  for (int run = 0; run < 2; ++run) {
    Daemon next(node);
    EXPECT_TRUE(next.Eventually(kUsageHeld, {{"user", "root"}}, testing::DoubleNear(held, 1e-6)));
    next.Stop(SIGKILL);
    EXPECT_NEAR(ReportBy(node, "slurm_job").at("501")["held_seconds"], held, 1e-6);
  }
}

TEST(Restart, WhileTheStoreTakesNothingUsageWaitsAndIsThenAllThere) {
  FakeNode node;
  StartJob(node);
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually(kUsageHeld, {}, Gt(0)));
  std::optional<sqlite::Connection> blocker;
  blocker.emplace(node.state_directory() + "/gputally.db", "mode=rw");
  blocker->Execute("PRAGMA busy_timeout = 30000; BEGIN IMMEDIATE");
  ASSERT_TRUE(daemon.Grows(kHeld, {}, 0.2));
  ASSERT_TRUE(daemon.Eventually("gputally_source_up", {{"source", "state"}}, testing::Eq(0)));
  const double billed = daemon.Page().Sum(kHeld);
  EXPECT_GE(ReportBy(node, "slurm_job").at("501")["held_seconds"], billed - 1e-6);
  double stored = 0;
  for (const Json& row : JsonOf({.args = {Binary(), "report", "--format=json", "--control.socket=",
                                          "--state.directory=" + node.state_directory()}})) {
    stored += row.at("held_seconds").get<double>();
  }
  ASSERT_TRUE(daemon.Grows(kHeld, {}, 2));
  EXPECT_LE(daemon.Value(kUsageHeld), stored + 1e-6);

  node.EndProcess(100);
  ASSERT_TRUE(daemon.EventuallyAbsent(owner_test::kProcesses));
  blocker.reset();
  const double held = daemon.Page().Sum(kHeld);
  EXPECT_TRUE(daemon.Eventually(kUsageHeld, {{"user", "root"}}, testing::DoubleNear(held, 1e-6)));
  EXPECT_NEAR(ReportBy(node, "slurm_job").at("501")["held_seconds"], held, 1e-6);
}

TEST(Restart, ADaemonThatWaitedForTheLockDoesNotBillWhatTheOtherDid) {
  FakeNode node;
  StartJob(node);
  Daemon first(node);
  const Daemon second(node, {.settings = {{"control.socket", node.files() / "run/second.sock"}}});
  ASSERT_TRUE(second.Eventually(kHeld, {}, Gt(2)));
  node.EndProcess(100);
  ASSERT_TRUE(first.EventuallyAbsent(owner_test::kProcesses));
  const double held = first.Page().Sum(kHeld);
  EXPECT_EQ(first.Stop(), 0);
  ASSERT_TRUE(second.Eventually(kUsageHeld, {{"user", "root"}}, Gt(0)));
  EXPECT_NEAR(JsonOf(second.Client({"job", "501", "--json"}))["gpus"][0]["held_seconds"], held,
              1e-6);
}

TEST(Restart, ANameThatIsNoLongerToBePublishedLeavesTheUsageCounters) {
  FakeNode node;
  StartJob(node);
  ASSERT_TRUE(Daemon(node).Eventually(kUsageHeld, {{"user", "root"}}, Gt(0)));
  const Daemon daemon(node, {.settings = {{"owners.labels", "slurm_job"}}});
  ASSERT_TRUE(daemon.Eventually(kUsageHeld, {{"user", ""}}, Gt(0)));
  EXPECT_FALSE(daemon.Page().Has(kUsageHeld, {{"user", "root"}}));
}

TEST(Restart, TheReportSumsToWhatTheGpusOwnCountersRoseBy) {
  FakeNode node({.gpus = 2});
  Amounts counted;
  for (int run = 0; run < 2; ++run) {
    const Daemon daemon(node, {.settings = {{"owners.max_series", "1"}}});
    for (int pid = 100; pid < 104; ++pid) {
      node.AddProcess({.pid = pid, .cgroup = InJob(pid)});
      node.gpu(0).AddProcess({.pid = pid, .busy = 0.1});
      ASSERT_TRUE(Work(daemon, node.gpu(pid % 2), 0.7, 0.5));
    }
    for (int pid = 100; pid < 104; ++pid) node.EndProcess(pid);
    ASSERT_EQ(daemon.Run({"pause"}).status, 0);
    ASSERT_TRUE(ReachesStatus(daemon, "paused"));
    counted.busy += daemon.Page().Sum(kBusySeconds);
    counted.joules += daemon.Page().Sum("gputally_gpu_energy_joules_total");
  }
  const std::map<std::string, Json> rows = ReportBy(node, "slurm_job");
  Amounts reported;
  for (const auto& [job, row] : rows) reported += {0, row["busy_seconds"], row["energy_joules"]};
  EXPECT_GT(counted.busy, 2);
  EXPECT_NEAR(reported.busy, counted.busy, 1e-6);
  EXPECT_NEAR(reported.joules, counted.joules, 1e-3);
  EXPECT_TRUE(rows.contains("103"));
}

}  // namespace
}  // namespace gputally::usage_test
