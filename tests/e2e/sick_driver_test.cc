#include "e2e/harness/checks.h"
#include "e2e/harness/process_tree.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::Ge;
using testing::IsEmpty;
using enum fake::Function;

constexpr char kUp[] = "gputally_gpu_up";
constexpr char kRestarts[] = "gputally_driver_restarts_total";
constexpr char kTemperature[] = "gputally_gpu_temperature_celsius";

void ExpectDown(const Daemon& daemon, const FakeGpu& gpu) {
  ASSERT_TRUE(daemon.Eventually(kUp, gpu, Eq(0)));
  const Scrape page = daemon.Page();
  EXPECT_THAT(LiveGauges(page, gpu.uuid()), IsEmpty());
  EXPECT_EQ(page.Value("gputally_gpu_healthy", Where(gpu)), 0);
  EXPECT_EQ(page.Value("gputally_gpu_unhealthy_reason", Where(gpu, {{"reason", "down"}})), 1);
  EXPECT_TRUE(page.Has("gputally_gpu_info", Where(gpu)));
  EXPECT_TRUE(page.Has("gputally_gpu_energy_joules_total", Where(gpu)));
}

void ExpectFresh(const Daemon& daemon, FakeGpu& gpu) {
  const unsigned warmer = gpu.readings().temperature + 1;
  gpu.SetTemperature(warmer);
  EXPECT_TRUE(daemon.Eventually(kTemperature, gpu, Eq(warmer)));
}

// The daemon's children hang for good, so it can only end by not waiting for them.
void ExpectEndDespiteHungChildren(Daemon& daemon) {
  const std::vector<pid_t> children = ChildrenOf(daemon.pid());
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_TRUE(Eventually([&] { return std::ranges::none_of(children, IsAlive); }));
}

TEST(SickDriver, WithoutALibraryTheHostIsServedUntilOneComes) {
  FakeNode node;
  node.RemoveLibrary();
  const Daemon daemon(node);
  EXPECT_TRUE(ReachesStatus(daemon, "no_library"));
  const Scrape page = daemon.Page();
  EXPECT_TRUE(page.Has("gputally_host_memory_usable_bytes"));
  EXPECT_EQ(page.Value("gputally_source_up", {{"source", "nvml"}}), 0);
  EXPECT_FALSE(page.Has(kUp));
  EXPECT_FALSE(page.Has("gputally_driver_info"));

  node.InstallLibrary();
  EXPECT_TRUE(daemon.Eventually(kUp, node.gpu(0), Eq(1)));
  EXPECT_TRUE(daemon.Eventually("gputally_cuda_info", node.gpu(0), Eq(1)));
}

TEST(SickDriver, ALibraryThatIsNoneIsReported) {
  FakeNode node;
  node.files().Write("libnvidia-ml.so.1", "half of a download");
  EXPECT_TRUE(ReachesStatus(Daemon(node), "no_library"));
  node.InstallLibrary({kInit_v2});
  EXPECT_EQ(Daemon(node).Value("gputally_driver_up"), 0);
}

using InitFailure = std::pair<nvml::Return, std::string>;
class FailingInit : public testing::TestWithParam<InitFailure> {};

TEST_P(FailingInit, IsNamedOnceAndRetriedWithAFreshLibrary) {
  FakeNode node;
  node.driver().Inject(kInit_v2, Fault::Error(GetParam().first));
  const Daemon daemon(node);
  EXPECT_TRUE(ReachesStatus(daemon, GetParam().second));
  ASSERT_TRUE(Eventually([&] { return node.Calls(kInit_v2) >= 2; }));
  const int lines = daemon.LogLines("");
  ASSERT_TRUE(Eventually([&] { return node.Calls(kInit_v2) >= 3; }));
  EXPECT_EQ(daemon.LogLines(""), lines);

  node.driver().Heal();
  EXPECT_TRUE(ReachesStatus(daemon, "ok"));
  EXPECT_TRUE(daemon.Eventually(kUp, node.gpu(0), Eq(1)));
}

INSTANTIATE_TEST_SUITE_P(SickDriver, FailingInit,
                         testing::Values(InitFailure{nvml::kDriverNotLoaded, "not_loaded"},
                                         InitFailure{nvml::kLibRmVersionMismatch,
                                                     "version_mismatch"},
                                         InitFailure{nvml::kNoPermission, "no_permission"},
                                         InitFailure{nvml::kUnknown, "error"}),
                         [](const auto& test) { return test.param.second; });

TEST(SickDriver, OneHungGpuLeavesTheOthersFresh) {
  FakeNode node({.gpus = 3});
  const Daemon daemon(node, Impatient());
  ASSERT_TRUE(AllAreUp(daemon, 3));
  const ConstantScraper scraper(daemon);
  node.gpu(1).Hang();
  ExpectDown(daemon, node.gpu(1));
  ExpectFresh(daemon, node.gpu(0));
  ExpectFresh(daemon, node.gpu(2));
  EXPECT_TRUE(ReachesStatus(daemon, "ok"));
  node.gpu(1).Heal();
  ExpectFresh(daemon, node.gpu(1));
}

TEST(SickDriver, AGpuThatHangsFromTheStartHoldsUpNoOther) {
  FakeNode node({.gpus = 2});
  node.gpu(0).Hang();
  const Daemon daemon(node, Impatient());
  ExpectFresh(daemon, node.gpu(1));
  EXPECT_TRUE(daemon.Eventually("gputally_driver_gpus", {}, Eq(2)));
  node.gpu(0).Heal();
  EXPECT_TRUE(daemon.Eventually(kUp, {node.gpu(0), {{"gpu", "0"}}}, Eq(1)));
}

TEST(SickDriver, AGpuWhoseCallNeverReturnsIsBackAfterPauseAndResume) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node, Impatient());
  ASSERT_TRUE(AllAreUp(daemon, 2));
  node.gpu(0).Inject(kDeviceGetTemperature, Fault::HangForGood());
  ExpectDown(daemon, node.gpu(0));
  node.gpu(0).Heal();
  EXPECT_EQ(daemon.Run({"pause"}).status, 0);
  EXPECT_EQ(daemon.Run({"resume"}).status, 0);
  ExpectFresh(daemon, node.gpu(0));
}

TEST(SickDriver, WhenAllCallsBlockNoChildrenPileUp) {
  FakeNode node({.gpus = 2});
  Daemon daemon(node, Impatient());
  ASSERT_TRUE(AllAreUp(daemon, 2));
  node.driver().Inject(kEvery, Fault::HangForGood());
  EXPECT_TRUE(ReachesStatus(daemon, "hung"));
  for (const FakeGpu& gpu : node.gpus()) ExpectDown(daemon, gpu);
  EXPECT_TRUE(daemon.Eventually([&](const Scrape& page) {
    EXPECT_LE(ChildrenOf(daemon.pid()).size(), 2);
    EXPECT_EQ(page.Value("gputally_driver_up"), 0);
    return page.Value(kRestarts) >= 2;
  }));
  ExpectEndDespiteHungChildren(daemon);
}

TEST(SickDriver, AnInitThatBlocksIsGivenUpAndTriedAgain) {
  FakeNode node;
  node.driver().Inject(kInit_v2, Fault::HangForGood());
  const Daemon daemon(node, Impatient());
  EXPECT_TRUE(ReachesStatus(daemon, "hung"));
  node.driver().Heal();
  EXPECT_TRUE(ReachesStatus(daemon, "ok"));
  EXPECT_TRUE(Eventually([&] { return ChildrenOf(daemon.pid()).size() == 1; }));
}

TEST(SickDriver, AShutdownThatBlocksDoesNotHoldTheDaemon) {
  FakeNode node;
  node.HangAtExit();
  // With this timeout, the watch for a silent child cannot be what ends the wait.
  Daemon daemon(node, {.settings = {{"collect.timeout", "1h"}}});
  ASSERT_TRUE(DriverChildOf(daemon.pid()));
  ExpectEndDespiteHungChildren(daemon);
}

TEST(SickDriver, AHungChildDiesWithAKilledDaemon) {
  FakeNode node;
  Daemon daemon(node, Impatient());
  ASSERT_TRUE(AllAreUp(daemon, 1));
  node.gpu(0).Inject(kEvery, Fault::HangForGood());
  ExpectDown(daemon, node.gpu(0));
  const std::vector<pid_t> children = ChildrenOf(daemon.pid());
  EXPECT_EQ(daemon.Stop(SIGKILL), 128 + SIGKILL);
  EXPECT_TRUE(Eventually([&] { return std::ranges::none_of(children, IsAlive); }));
}

TEST(SickDriver, ACallThatAlwaysCrashesIsRetriedEverLessOften) {
  FakeNode node;
  node.driver().Inject(kInit_v2, Fault::Crash());
  const auto start = std::chrono::steady_clock::now();
  const Daemon daemon(node, {.settings = {{"log.level", "debug"}}});
  EXPECT_TRUE(ReachesStatus(daemon, "crashed"));
  // The five delays below come before the sixth try. A slow machine can only add to their sum.
  ASSERT_TRUE(Eventually([&] { return node.Calls(kInit_v2) >= 6; }));
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(3100));
  // The daemon's own word, since a slow machine makes any delay look long.
  for (const std::string delay : {"100ms", "200ms", "400ms", "800ms", "1s600ms"}) {
    EXPECT_TRUE(daemon.EventuallyLogs("the next driver child starts in " + delay));
  }
  EXPECT_TRUE(daemon.EventuallyLogs("nvmlInit_v2 crashed"));
  node.driver().Heal();
  EXPECT_TRUE(ReachesStatus(daemon, "ok"));
}

class BrokenChild : public testing::TestWithParam<std::string> {};

TEST_P(BrokenChild, IsReplacedWithNoScrapeLostAndNothingCountedTwice) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.Set(&Readings::pcie_replays, 7);
  const Daemon daemon(node, Impatient());
  const ConstantScraper scraper(daemon);
  ASSERT_TRUE(daemon.Observes(gpu, 0.2));
  gpu.RaiseXid(31);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_xid_errors_total", {{"xid", "31"}}, Eq(1)));
  gpu.SetBusy(1);
  for (int round = 1; round <= 2; ++round) {
    ASSERT_TRUE(daemon.Grows(kBusySeconds, gpu, 1));
    const double restarts = daemon.Value(kRestarts).value();
    const std::optional<pid_t> child = DriverChildOf(daemon.pid());
    ASSERT_TRUE(child);
    if (GetParam() == "crash") {
      gpu.Inject(kDeviceGetTemperature, Fault::Crash().Once());
    } else {
      kill(*child, GetParam() == "stop" ? SIGSTOP : SIGKILL);
    }
    ASSERT_TRUE(daemon.Eventually(kRestarts, {}, Ge(restarts + 1)));
    EXPECT_TRUE(Eventually([&] { return !IsAlive(*child); }));
  }
  ASSERT_TRUE(Work(daemon, gpu, 1, 0.4));
  EXPECT_LE(SettledBusySeconds(daemon, gpu), gpu.TrueBusySeconds() + 0.01);
  const Scrape page = daemon.Page();
  EXPECT_LE(page.Value("gputally_gpu_energy_joules_total"), 1.05 * gpu.TrueEnergyJoules());
  EXPECT_EQ(page.Value("gputally_gpu_pcie_replays_total"), 7);
  EXPECT_EQ(page.Value("gputally_gpu_xid_errors_total", {{"xid", "31"}}), 1);
}

INSTANTIATE_TEST_SUITE_P(SickDriver, BrokenChild, testing::Values("crash", "kill", "stop"),
                         [](const auto& test) { return test.param; });

TEST(SickDriver, AChildThatIsStoppedForAMomentLosesNoBusyTime) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  const Daemon daemon(node, {.settings = {{"collect.timeout", "5m"}}});
  ASSERT_TRUE(daemon.Observes(gpu, 0.2));
  const std::optional<pid_t> child = DriverChildOf(daemon.pid());
  ASSERT_TRUE(child);
  kill(*child, SIGSTOP);
  gpu.SetBusy(1);
  EXPECT_TRUE(daemon.Eventually([&](const Scrape&) { return gpu.TrueBusySeconds() > 1; }));
  gpu.SetBusy(0);
  kill(*child, SIGCONT);
  EXPECT_NEAR(SettledBusySeconds(daemon, gpu), gpu.TrueBusySeconds(), 0.01);
}

TEST(SickDriver, ALostGpuIsDownAndUnscheduledUntilItAnswers) {
  for (const nvml::Return code : {nvml::kGpuIsLost, nvml::kUnknown}) {
    FakeNode node({.gpus = 2});
    const Daemon daemon(node);
    const ConstantScraper scraper(daemon,
                                  [](const Scrape& page) { EXPECT_EQ(page.Find(kUp).size(), 2); });
    node.gpu(0).Fail(code);
    ExpectDown(daemon, node.gpu(0));
    for (int i = 0; i < 2; ++i) EXPECT_EQ(daemon.Run({"next"}).out, node.gpu(1).uuid() + "\n");

    // A new child cannot even get its handle.
    node.ReloadDriver();
    ASSERT_TRUE(daemon.Eventually(kRestarts, {}, Ge(1)));
    ExpectFresh(daemon, node.gpu(1));
    ExpectDown(daemon, node.gpu(0));
    node.gpu(0).Heal();
    ExpectFresh(daemon, node.gpu(0));
  }
}

TEST(SickDriver, GpusKeepTheirLabelsWhenTheIndexesShift) {
  FakeNode node({.gpus = 3});
  const Daemon daemon(node);
  node.gpu(0).SetListed(false);
  node.ReloadDriver();
  ASSERT_TRUE(daemon.Eventually("gputally_driver_gpus", {}, Eq(2)));
  ExpectFresh(daemon, node.gpu(2));
  EXPECT_EQ(daemon.Value(kTemperature, {{"gpu", "2"}}), 36);
  ExpectDown(daemon, node.gpu(0));
}

TEST(SickDriver, AGpuThatTheDriverNeverListsShowsInTheCountsUntilItDoes) {
  FakeNode node({.gpus = 3});
  node.gpu(2).SetListed(false);
  const Daemon daemon(node);
  EXPECT_EQ(daemon.Value("gputally_pci_gpus"), 3);
  EXPECT_EQ(daemon.Value("gputally_driver_gpus"), 2);
  node.gpu(2).SetListed(true);
  node.ReloadDriver();
  EXPECT_TRUE(daemon.Eventually(kUp, node.gpu(2), Eq(1)));
}

TEST(SickDriver, UninitializedStartsAfresh) {
  FakeNode node;
  const Daemon daemon(node);
  node.ReloadDriver("590.1");
  EXPECT_TRUE(daemon.Eventually("gputally_driver_info", {{"version", "590.1"}}, Eq(1)));
  ExpectFresh(daemon, node.gpu(0));
}

TEST(SleepingGpu, IsLeftAsleepIfAskedTo) {
  FakeNode node({.gpus = 2});
  node.SetSuspended(0, true);
  const Daemon daemon(node, {.config = "collect: {let_sleep: true}"});
  ASSERT_TRUE(daemon.Observes(node.gpu(1), 0.4));
  node.SetSuspended(0, false);
  ExpectFresh(daemon, node.gpu(0));

  node.SetSuspended(0, true);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_asleep", node.gpu(0), Eq(1)));
  const uint64_t calls = node.gpu(0).Calls();
  ASSERT_TRUE(daemon.Observes(node.gpu(1), 1));
  EXPECT_EQ(node.gpu(0).Calls(), calls);
  EXPECT_THAT(LiveGauges(daemon.Page(), node.gpu(0).uuid()), IsEmpty());
  EXPECT_EQ(daemon.Value("gputally_gpu_healthy", node.gpu(0)), 1);
}

TEST(SleepingGpu, TheOnlyOneIsNotWokenByTheStart) {
  FakeNode node;
  node.SetSuspended(0, true);
  const Daemon daemon(node, {.config = "collect: {let_sleep: true}"});
  EXPECT_TRUE(ReachesStatus(daemon, "asleep"));
  EXPECT_EQ(node.Calls(), 0);
  EXPECT_EQ(node.ProbeRuns(), 0);
  node.SetSuspended(0, false);
  ExpectFresh(daemon, node.gpu(0));
}

}  // namespace
}  // namespace gputally
