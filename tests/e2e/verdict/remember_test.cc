// What outlives a restart, and what ends it.

#include <gmock/gmock.h>

#include <string>

#include "e2e/verdict/support.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::HasSubstr;
using testing::SizeIs;

class Remember : public testing::Test {
 protected:
  // Runs a daemon until GPU 1 has a hardware Xid and GPU 0 is drained.
  void LeaveFaults(int signal = SIGTERM) {
    Daemon daemon(node);
    RaiseByNvml(gpu, 48);
    ASSERT_TRUE(Says(daemon, "unfit: GPU 1: xid 48"));
    ASSERT_THAT(daemon.Run({"drain", "0", "--reason", "fan noise"}).out, HasSubstr("drained"));
    daemon.Stop(signal);
  }

  FakeNode node{{.gpus = 3}};
  FakeGpu& gpu = node.gpu(1);
};

constexpr char kBoth[] = "unfit: GPU 0: drained (fan noise); GPU 1: xid 48\n";
constexpr char kOnlyTheDrain[] = "unfit: GPU 0: drained (fan noise)\n";

TEST_F(Remember, AnXidAndADrainOutliveKill9AndKeepJobsOff) {
  LeaveFaults(SIGKILL);
  const Daemon daemon(node);
  EXPECT_EQ(daemon.Run({"check"}).out, kBoth);
  EXPECT_EQ(daemon.Value(kReason, {gpu, {{"reason", "xid"}}}), 1);
  EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(2).uuid()));
  EXPECT_THAT(EventsOf(daemon, "fault"), SizeIs(2));
}

TEST_F(Remember, ClearFaultSaysWhatItClearedAndThatLastsToo) {
  LeaveFaults();
  gpu.Set(&Readings::remap_pending, 1);
  Daemon first(node);
  EXPECT_THAT(first.Run({"clear-fault", "1"}).out,
              testing::MatchesRegex(
                  "GPU 1: cleared xid 48\nGPU 1: remap_pending [a-z ]+\\. A bad memory row "
                  "waits for a reset. Let its jobs end, [^\n]*--gpu-reset[^\n]*\n"));
  EXPECT_EQ(first.Run({"clear-fault", "2"}).out, "GPU 2: it has no fault\n");
  gpu.Set(&Readings::remap_pending, 0);
  EXPECT_THAT(first.Run({"clear-fault", "all"}).out, HasSubstr("GPU 0: cleared drained"));
  first.Stop(SIGKILL);
  EXPECT_TRUE(StaysFit(Daemon(node)));
}

TEST_F(Remember, ARebootEndsTheXidAndNotTheDrain) {
  LeaveFaults();
  node.Reboot();
  const Daemon daemon(node);
  EXPECT_EQ(daemon.Run({"check"}).out, kOnlyTheDrain);
  EXPECT_THAT(daemon.Run({"events"}).out, HasSubstr("xid 48 has ended: the machine was rebooted"));
}

TEST_F(Remember, ADriverUpgradeWhileStoppedEndsTheXid) {
  LeaveFaults();
  node.ReloadDriver("590.1");
  EXPECT_EQ(Daemon(node).Run({"check"}).out, kOnlyTheDrain);
}

TEST_F(Remember, AResetWhileStoppedEndsTheXid) {
  LeaveFaults(SIGKILL);
  gpu.SetEnergyCounter(0);
  const Daemon daemon(node);
  EXPECT_NE(daemon.Run({"check", "--gpu=1"}).status, 1);
  EXPECT_TRUE(daemon.Eventually(kHealthy, gpu, Eq(1)));
  EXPECT_THAT(daemon.Run({"events", "--gpu=1"}).out, HasSubstr("the GPU was reset"));
}

TEST_F(Remember, WithoutPersistenceModeACounterThatStartsAgainIsNoReset) {
  gpu.Set(&Readings::persistence, 0);
  LeaveFaults();
  gpu.SetEnergyCounter(0);
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(gpu, 1.5));
  EXPECT_EQ(daemon.Run({"check"}).out, kBoth);
}

TEST_F(Remember, AFalseZeroAtTheStartIsNoReset) {
  LeaveFaults();
  gpu.Inject(Function::kDeviceGetTotalEnergyConsumption, Fault::Wild(1000).Once());
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(gpu, 1.5));
  EXPECT_EQ(daemon.Run({"check"}).out, kBoth);
}

TEST_F(Remember, AnXidThatIsNowIgnoredIsForgotten) {
  LeaveFaults();
  EXPECT_EQ(Daemon(node, {.settings = {{"health.ignore_xids", "48"}}}).Run({"check"}).out,
            kOnlyTheDrain);
}

TEST_F(Remember, AnEmptyDirectoryKeepsNothing) {
  LeaveFaults();
  const Daemon daemon(node,
                      {.settings = {{"state.directory", ""}}, .config = "state: {directory: ''}"});
  EXPECT_TRUE(StaysFit(daemon));
  EXPECT_FALSE(daemon.Page().Has("gputally_source_up", {{"source", "state"}}));
}

TEST_F(Remember, MetricsAgreesWithTheDaemonAndWithItsStore) {
  const auto health = [&](const DaemonOptions& options) {
    return Scrape(RunCommand(GputallyOn(node, {"metrics"}, options)).out).Sum(kHealthy);
  };
  LeaveFaults();
  EXPECT_EQ(health({}), 1);
  const Daemon daemon(node);
  EXPECT_EQ(health({.settings = {{"state.directory", node.files() / "none"}}}), 1);
}

TEST_F(Remember, EventsNeedNoDaemon) {
  LeaveFaults();
  const std::string directory = "--state.directory=" + node.Settings().at("state.directory");
  const Outcome outcome =
      RunCommand({.args = {Binary(), "events", directory, "--config.file=/dev/null",
                           "--control.socket=" + node.files() / "none"}});
  EXPECT_THAT(outcome.out, HasSubstr("Xid 48")) << outcome;
}

TEST_F(Remember, ASecondDaemonServesWithoutTheStoreAndTakesItOverLater) {
  LeaveFaults();
  Daemon first(node);
  const Daemon second(node, {.settings = {{"control.socket", node.files() / "run/second.sock"}}});
  EXPECT_TRUE(second.Eventually("gputally_source_up", {{"source", "state"}}, Eq(0)));
  EXPECT_THAT(second.Run({"drain", "2", "--reason=late"}).out,
              HasSubstr("a restart would forget it"));
  const Outcome events = second.Run({"events"});
  EXPECT_THAT(events.out, HasSubstr("late"));
  EXPECT_THAT(events.err, HasSubstr("only the latest events"));
  EXPECT_EQ(first.Stop(), 0);
  EXPECT_TRUE(
      Says(second, "unfit: GPU 0: drained (fan noise); GPU 1: xid 48; GPU 2: drained (late)"));
  EXPECT_TRUE(second.Eventually("gputally_source_up", {{"source", "state"}}, Eq(1)));
}

}  // namespace
}  // namespace gputally
