// The readings on which the health verdict rests, from the driver to the page.

#include "e2e/harness/checks.h"

namespace gputally {
namespace {

using testing::Eq;
using enum fake::Function;

constexpr char kFabricState[] = "gputally_gpu_fabric_state";
constexpr char kFabricError[] = "gputally_gpu_fabric_error_code";
constexpr char kFabricUnhealthy[] = "gputally_gpu_fabric_unhealthy";
constexpr char kFabricImpaired[] = "gputally_gpu_fabric_impaired";
constexpr char kFailingCalls[] = "gputally_gpu_failing_calls";
constexpr char kUnreadable[] = "gputally_gpu_unreadable";
constexpr char kLinkUp[] = "gputally_gpu_nvlink_up";
constexpr char kLinkErrors[] = "gputally_gpu_nvlink_errors_total";

void SetLinks(FakeGpu& gpu, unsigned count) {
  gpu.Update([&](Readings& readings) {
    readings.link_count = count;
    for (fake::Link& link : readings.links) link.up = true;
  });
}

testing::AssertionResult HasLinks(const Daemon& daemon, size_t listed, double up) {
  return daemon.Eventually([&](const Scrape& page) {
    return page.Find(kLinkUp).size() == listed && page.Sum(kLinkUp) == up;
  });
}

TEST(FabricReadings, TheStatusShowsOnlyOnceRegistrationHasCompleted) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.Set(&Readings::fabric_status, nvml::kTimeout);
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually(kFabricState, {{"state", "no_fabric"}}, Eq(1)));
  EXPECT_FALSE(daemon.Page().Has(kFabricUnhealthy));
  gpu.Set(&Readings::fabric_state, 2);
  EXPECT_TRUE(daemon.Eventually(kFabricState, {{"state", "in_progress"}}, Eq(1)));
  EXPECT_FALSE(daemon.Page().Has(kFabricError));
  gpu.Set(&Readings::fabric_state, 3);
  EXPECT_TRUE(daemon.Eventually(kFabricError, gpu, Eq(nvml::kTimeout)));
}

TEST(FabricReadings, OnlyWhatStopsWorkIsUnhealthy) {
  struct Case {
    unsigned mask;
    double unhealthy, degraded, recovering;
  };
  constexpr Case kCases[] = {{0x000, 0, 0, 0}, {0x1AA, 0, 0, 0}, {0x1A9, 0, 1, 0}, {0x1A6, 0, 0, 1},
                             {0x16A, 0, 0, 1}, {0x19A, 1, 0, 0}, {0x4AA, 1, 0, 0}};
  FakeNode node({.gpus = std::size(kCases)});
  for (FakeGpu& gpu : node.gpus()) {
    gpu.Set(&Readings::fabric_state, 3);
    gpu.Set(&Readings::fabric_health_mask, kCases[gpu.index()].mask);
  }
  const Daemon daemon(node);
  for (const FakeGpu& gpu : node.gpus()) {
    const Case& truth = kCases[gpu.index()];
    EXPECT_TRUE(daemon.Eventually(kFabricUnhealthy, gpu, Eq(truth.unhealthy)));
    EXPECT_EQ(daemon.Value(kFabricImpaired, {gpu, {{"reason", "degraded_bandwidth"}}}),
              truth.degraded);
    EXPECT_EQ(daemon.Value(kFabricImpaired, {gpu, {{"reason", "recovering"}}}), truth.recovering);
  }
}

TEST(FabricReadings, AnOlderDriverGivesTheStateWithoutTheHealth) {
  FakeNode node;
  node.InstallLibrary({kDeviceGetGpuFabricInfoV});
  node.gpu(0).Set(&Readings::fabric_state, 3);
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually(kFabricError, {}, Eq(0)));
  EXPECT_FALSE(daemon.Page().Has(kFabricUnhealthy));
}

TEST(FabricReadings, OnlyAFabricThatIsNotYetGoodIsReadAtEveryReport) {
  FakeNode node({.gpus = 2});
  node.gpu(0).Set(&Readings::fabric_state, 3);
  node.gpu(1).Set(&Readings::fabric_state, 2);
  Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(node.gpu(1), 1));
  ASSERT_EQ(daemon.Stop(), 0);
  const auto lead = [&](int index, Function other) {
    const FakeGpu& gpu = node.gpu(index);
    return std::abs(static_cast<int64_t>(gpu.Calls(kDeviceGetGpuFabricInfoV) - gpu.Calls(other)));
  };
  EXPECT_LE(lead(0, kDeviceGetSramEccErrorStatus), 1);
  EXPECT_LE(lead(1, kDeviceGetFanSpeed), 1);
}

TEST(MemoryReadings, TheSramThresholdAndTheImexRecoveryActionShow) {
  FakeNode node;
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_sram_threshold_exceeded", {}, Eq(0)));
  node.gpu(0).Set(&Readings::sram_threshold_exceeded, 1);
  node.gpu(0).SetField(nvml::kFieldRecoveryAction, 5);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_sram_threshold_exceeded", {}, Eq(1)));
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_recovery_action", {{"action", "recover_imex_domain"}},
                                Eq(1)));
}

TEST(FailingCallReadings, CountFunctionsThatFailAndNotThoseThatRefuse) {
  FakeNode node({.gpus = 4});
  for (const Function call : {kDeviceGetTemperature, kDeviceGetUtilizationRates,
                              kDeviceGetPerformanceState, kDeviceGetTotalEccErrors}) {
    node.gpu(0).Inject(call, Fault::Error(nvml::kUnknown));
    node.gpu(1).Inject(call, Fault::Error(nvml::kNotSupported));
  }
  node.gpu(1).Inject(kDeviceGetFanSpeed, Fault::Error(nvml::kNoPermission));
  node.gpu(1).Inject(kDeviceGetSerial, Fault::Error(nvml::kUnknown));
  node.gpu(2).Inject(kDeviceGetClockInfo, Fault::Error(nvml::kTimeout));
  for (const unsigned field : {nvml::kFieldMemoryTemperature, nvml::kFieldRecoveryAction}) {
    node.gpu(3).FailField(field, nvml::kUnknown);
  }
  const Daemon daemon(node);
  constexpr double kCounts[] = {4, 0, 1, 1};
  for (const FakeGpu& gpu : node.gpus()) {
    EXPECT_TRUE(daemon.Eventually(kFailingCalls, gpu, Eq(kCounts[gpu.index()])));
  }
  node.gpu(0).Heal();
  EXPECT_TRUE(daemon.Eventually(kFailingCalls, node.gpu(0), Eq(0)));
}

TEST(UnreadableParts, ProcessesAreUnreadableUnlessTheBoardCannotListThem) {
  FakeNode node;
  const Daemon daemon(node);
  const Where processes{{"part", "processes"}};
  EXPECT_TRUE(daemon.Eventually(kUnreadable, processes, Eq(0)));
  node.gpu(0).Inject(kDeviceGetComputeRunningProcesses_v3, Fault::Error(nvml::kNoPermission));
  EXPECT_TRUE(daemon.Eventually(kUnreadable, processes, Eq(1)));
  node.gpu(0).Inject(kDeviceGetComputeRunningProcesses_v3, Fault::Error(nvml::kNotSupported));
  EXPECT_TRUE(daemon.EventuallyAbsent(kUnreadable));
}

TEST(UnreadableParts, MigInstancesThatCannotBeListedShow) {
  FakeNode node;
  node.gpu(0).AddInstance(1, "1g.10gb", 10 * kGiB);
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually(kUnreadable, {{"part", "mig"}}, Eq(0)));
  node.gpu(0).Inject(kDeviceGetMigDeviceHandleByIndex, Fault::Error(nvml::kNoPermission));
  EXPECT_TRUE(daemon.Eventually(kUnreadable, {{"part", "mig"}}, Eq(1)));
}

TEST(UnreadableParts, AMigBoardWithoutInstancesHasNoProcessesToRead) {
  FakeNode node;
  node.gpu(0).Set(&Readings::mig_enabled, true);
  node.gpu(0).Inject(kDeviceGetComputeRunningProcesses_v3, Fault::Error(nvml::kNoPermission));
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually(kUnreadable, {{"part", "mig"}}, Eq(0)));
  EXPECT_EQ(daemon.Page().Sum(kUnreadable), 0);
}

TEST(LinkReadings, LinksThatTheDriverNoLongerKnowsStayListedAsDown) {
  FakeNode node;
  SetLinks(node.gpu(0), 36);
  const Daemon daemon(node);
  EXPECT_TRUE(HasLinks(daemon, 36, 36));
  SetLinks(node.gpu(0), 0);
  EXPECT_TRUE(HasLinks(daemon, 36, 0));
  SetLinks(node.gpu(0), 12);
  EXPECT_TRUE(HasLinks(daemon, 36, 12));
}

TEST(LinkReadings, ASleepingLinkIsUpAndOneThatCannotBeReadIsUnknown) {
  FakeNode node;
  node.gpu(0).Update([](Readings& readings) {
    readings.links[0].asleep = true;
    readings.links[1].up = false;
  });
  const Daemon daemon(node);
  EXPECT_TRUE(HasLinks(daemon, 2, 1));
  node.gpu(0).Inject(kDeviceGetNvLinkState, Fault::Error(nvml::kTimeout));
  EXPECT_TRUE(daemon.EventuallyAbsent(kLinkUp));
}

TEST(LinkReadings, BlackwellsErrorsAreReadOnlyWhereTheOlderCountersAreRefused) {
  FakeNode node({.gpus = 2});
  FakeGpu& blackwell = node.gpu(1);
  blackwell.Update([](Readings& readings) {
    readings.blackwell_links = true;
    for (unsigned i = 0; i < std::size(readings.links[0].error_fields); ++i) {
      readings.links[0].error_fields[i] = nvml::kFieldNvLinkMalformedPackets + i;
      readings.links[1].error_fields[i] = 1000;
    }
  });
  const Daemon daemon(node);
  const std::pair<const char*, double> types[] = {
      {"malformed_packet", 206}, {"buffer_overrun", 207},      {"receive", 208},
      {"receive_remote", 209},   {"receive_general", 210},     {"link_integrity", 211},
      {"transmit_discard", 212}, {"recovery_successful", 213}, {"recovery_failed", 214},
      {"recovery", 215},         {"effective", 219},           {"symbol", 221}};
  for (const auto& [type, field] : types) {
    EXPECT_TRUE(daemon.Eventually(kLinkErrors, {blackwell, {{"type", type}}}, Eq(1000 + field)));
  }
  const uint64_t refusals = blackwell.Calls(kDeviceGetNvLinkErrorCounter);
  blackwell.Update([](Readings& readings) { readings.links[1].error_fields[0] += 5; });
  EXPECT_TRUE(
      daemon.Eventually(kLinkErrors, {blackwell, {{"type", "malformed_packet"}}}, Eq(1211)));
  EXPECT_EQ(blackwell.Calls(kDeviceGetNvLinkErrorCounter), refusals);
  EXPECT_EQ(node.gpu(0).FieldReads(nvml::kFieldNvLinkSymbolErrors), 0);
}

}  // namespace
}  // namespace gputally
