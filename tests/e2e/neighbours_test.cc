// What one troublesome GPU may cost the others: nothing.

#include <gmock/gmock.h>

#include <string>

#include "e2e/harness/checks.h"
#include "support/spelling.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::Ge;
using enum fake::Function;

constexpr char kUp[] = "gputally_gpu_up";
constexpr char kRestarts[] = "gputally_driver_restarts_total";

TEST(Neighbours, LoseNoBusyOrHeldTimeToAGpuThatComesAndGoes) {
  FakeNode node({.gpus = 2});
  FakeGpu& steady = node.gpu(1);
  node.AddProcess({.pid = 100, .cgroup = InJob(7)});
  steady.AddProcess({.pid = 100});
  const Daemon daemon(node, {.settings = {{"collect.interval", "2s"}}});
  ASSERT_TRUE(daemon.Observes(steady, 0.4));
  steady.SetBusy(1);
  for (int flap = 1; flap <= 4; ++flap) {
    node.gpu(0).SetListed(flap % 2 == 0);
    node.ReloadDriver();
    ASSERT_TRUE(daemon.Eventually(kRestarts, {}, Ge(flap)));
    ASSERT_TRUE(daemon.Observes(steady, 0.8));
  }
  steady.SetBusy(0);
  EXPECT_NEAR(SettledBusySeconds(daemon, steady), steady.TrueBusySeconds(), 0.02);
  const Scrape page = daemon.Page();
  const Where job(steady, {{"slurm_job", "7"}});
  EXPECT_NEAR(page.Sum("gputally_owner_busy_seconds_total", job), steady.TrueBusySeconds(), 0.02);
  EXPECT_GT(page.Sum("gputally_owner_held_seconds_total", job),
            page.Sum(kObservedSeconds, Where(steady)) - 0.4);
}

class CrashingCall : public testing::TestWithParam<fake::Function> {};

TEST_P(CrashingCall, TakesDownOnlyItsOwnGpuWhichIsTriedAgainSeldom) {
  FakeNode node({.gpus = 4});
  node.gpu(2).Inject(GetParam(), Fault::Crash());
  const Daemon daemon(node, {.settings = {{"collect.interval", "200ms"}}});
  const std::string call = fake::kSymbols[static_cast<int>(GetParam())];
  ASSERT_TRUE(daemon.EventuallyLogs(call + " on GPU 2 keeps crashing"));
  for (const int gpu : {0, 1, 3}) EXPECT_TRUE(daemon.Observes(node.gpu(gpu), 1));
  EXPECT_NE(daemon.Value(kUp, node.gpu(2)), 1);
  EXPECT_LE(node.gpu(2).Calls(GetParam()), 4);

  node.gpu(2).Heal();
  EXPECT_TRUE(daemon.Eventually(kUp, node.gpu(2), Eq(1)));
}

INSTANTIATE_TEST_SUITE_P(Neighbours, CrashingCall,
                         testing::Values(kDeviceGetTemperature, kDeviceGetHandleByIndex_v2));

TEST(Neighbours, AFloodOfXidsCrowdsOutNoOtherLine) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  for (const FakeGpu& gpu : node.gpus())
    ASSERT_TRUE(Eventually([&] { return gpu.EventRegistrations() > 0; }));
  for (unsigned xid = 1; xid < 1000; ++xid) node.gpu(0).RaiseXid(xid);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_xid_errors_total", {{"xid", "999"}}, Eq(1)));
  node.gpu(1).RaiseXid(48);
  EXPECT_TRUE(daemon.EventuallyLogs(node.gpu(1).uuid() + "): Xid 48"));
  EXPECT_TRUE(daemon.EventuallyLogs(node.gpu(1).uuid() + "): unfit, xid 48"));
  node.ReloadDriver("590.1");
  EXPECT_TRUE(daemon.EventuallyLogs("driver 590.1"));
  EXPECT_GT(daemon.LogLines("but not logged"), 0);
}

TEST(SkippedGpus, AreNotReadNotScheduledAndNotMissed) {
  FakeNode node({.gpus = 4});
  node.gpu(0).Inject(kEvery, Fault::Crash());
  node.gpu(1).Hang();
  const Daemon daemon(node, {.settings = {{"collect.skip_gpus", "0," + node.gpu(1).pci_bus_id() +
                                                                    "," + node.gpu(2).uuid()}}});
  ASSERT_TRUE(daemon.Observes(node.gpu(3), 0.5));
  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Find(kUp).size(), 1);
  EXPECT_EQ(page.Value(kUp, {{"gpu", "3"}}), 1);
  EXPECT_EQ(page.Value("gputally_driver_gpus"), 1);
  EXPECT_EQ(page.Value("gputally_pci_gpus"), 1);
  EXPECT_EQ(node.gpu(0).Calls() + node.gpu(1).Calls() + node.gpu(2).Calls(kDeviceGetTemperature),
            0);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(daemon.Run({"next"}).out, node.gpu(3).uuid() + "\n");
}

TEST(SkippedGpus, OneThatTheDriverDoesNotListIsNotMissedByItsAddress) {
  FakeNode node({.gpus = 2});
  node.gpu(0).SetListed(false);
  const Daemon daemon(node, {.settings = {{"collect.skip_gpus", node.gpu(0).pci_bus_id()}}});
  EXPECT_TRUE(daemon.Eventually(kUp, node.gpu(1), Eq(1)));
  EXPECT_EQ(daemon.Value("gputally_pci_gpus"), 1);
}

TEST(SkippedGpus, WithAllOfThemSkippedTheDriverIsNotTakenForHung) {
  const FakeNode node;
  DaemonOptions options = Impatient();
  options.settings["collect.skip_gpus"] = "0";
  const Daemon daemon(node, options);
  ASSERT_TRUE(ReachesStatus(daemon, "ok"));
  const double restarts = daemon.Value(kRestarts).value();
  ASSERT_TRUE(
      daemon.Grows("gputally_source_last_success_timestamp_seconds", {{"source", "nvml"}}, 3));
  EXPECT_EQ(daemon.Value(kRestarts), restarts);
}

}  // namespace
}  // namespace gputally
