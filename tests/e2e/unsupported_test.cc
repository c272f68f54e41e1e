// Each driver call in turn is refused or missing, and only its own series go.

#include <set>

#include "e2e/harness/checks.h"

namespace gputally {
namespace {

using enum fake::Function;
using Names = std::set<std::string>;

struct Loss {
  std::vector<Function> calls;        // More than one where they stand in for each other.
  std::vector<std::string> prefixes;  // Of the series that go, after "gputally_gpu_".
};

std::vector<Loss> Losses() {
  const std::vector<std::string> gpm = {"profiled", "graphics_active", "sm_",  "tensor",
                                        "fp",       "integer",         "dram", "pcie_bytes",
                                        "stalled"};
  return {
      {{kDeviceGetName}, {}},
      {{kDeviceGetSerial}, {}},
      {{kDeviceGetVbiosVersion}, {}},
      {{kDeviceGetMinorNumber}, {}},
      {{kDeviceGetPciInfo_v3}, {}},
      {{kDeviceGetUtilizationRates}, {"utilization_ratio", "memory_utilization"}},
      {{kDeviceGetSamples}, {}},
      {{kDeviceGetMemoryInfo}, {}},
      {{kDeviceGetMemoryInfo_v2}, {"memory_reserved"}},
      {{kDeviceGetTemperature}, {"temperature_celsius"}},
      {{kDeviceGetTemperatureThreshold}, {"temperature_threshold"}},
      {{kDeviceGetPowerUsage}, {"power_watts"}},
      {{kDeviceGetEnforcedPowerLimit}, {"power_limit"}},
      {{kDeviceGetTotalEnergyConsumption}, {}},
      {{kDeviceGetTotalEnergyConsumption, kDeviceGetPowerUsage},
       {"energy", "idle_energy", "power_watts"}},
      {{kDeviceGetClockInfo}, {"clock_hertz"}},
      {{kDeviceGetMaxClockInfo}, {"max_clock"}},
      {{kDeviceGetFanSpeed}, {"fan"}},
      {{kDeviceGetFieldValues},
       {"memory_temperature", "retire", "recovery", "throttled_seconds", "nvlink_bytes"}},
      {{kDeviceGetTotalEccErrors}, {"ecc_errors", "ecc_lifetime"}},
      {{kDeviceGetSramEccErrorStatus}, {"sram"}},
      {{kDeviceGetRemappedRows}, {"remap"}},
      {{kDeviceGetCurrentClocksEventReasons, kDeviceGetCurrentClocksThrottleReasons},
       {"throttled{"}},
      {{kDeviceGetPerformanceState}, {"performance_state"}},
      {{kDeviceGetComputeMode}, {"compute_mode"}},
      {{kDeviceGetPersistenceMode}, {"persistence"}},
      {{kDeviceGetEccMode}, {"ecc_enabled"}},
      {{kDeviceGetMigMode}, {"mig_enabled"}},
      {{kDeviceGetCurrPcieLinkGeneration}, {"pcie_generation"}},
      {{kDeviceGetMaxPcieLinkGeneration}, {"pcie_max_generation"}},
      {{kDeviceGetCurrPcieLinkWidth}, {"pcie_lanes"}},
      {{kDeviceGetMaxPcieLinkWidth}, {"pcie_max_lanes"}},
      {{kDeviceGetPcieReplayCounter}, {"pcie_replays"}},
      {{kDeviceGetNvLinkState}, {"nvlink"}},
      {{kDeviceGetNvLinkErrorCounter}, {"nvlink_errors"}},
      {{kDeviceGetGpuFabricInfo}, {}},
      {{kDeviceGetGpuFabricInfo, kDeviceGetGpuFabricInfoV}, {"fabric"}},
      {{kDeviceGetEncoderUtilization}, {"encoder"}},
      {{kDeviceGetDecoderUtilization}, {"decoder"}},
      {{kDeviceGetComputeRunningProcesses_v3, kDeviceGetComputeRunningProcesses_v2},
       {"processes", "state"}},
      {{kDeviceGetGraphicsRunningProcesses_v3, kDeviceGetGraphicsRunningProcesses_v2}, {}},
      {{kDeviceGetMPSComputeRunningProcesses_v3, kDeviceGetMPSComputeRunningProcesses_v2}, {}},
      {{kDeviceGetProcessUtilization}, {}},
      {{kDeviceGetMaxMigDeviceCount}, {}},
      {{kDeviceRegisterEvents}, {"xid_errors", "xid_last"}},
      {{kGpmQueryDeviceSupport}, gpm},
      {{kGpmSampleGet}, gpm},
      {{kGpmMetricsGet}, gpm},
  };
}

std::string SymbolOf(Function call) { return fake::kSymbols[static_cast<int>(call)]; }

// A GPU's series, without what tells it from another GPU.
Names SeriesOf(const Scrape& page, const FakeGpu& gpu) {
  const std::string prefix = "gputally_gpu_";
  const std::string uuid = gpu.uuid();
  Names names;
  for (const ScrapedSeries& series : page.series()) {
    if (!series.name.starts_with(prefix) || series.Label("uuid") != uuid) continue;
    ScrapedSeries plain{.name = series.name.substr(prefix.size())};
    if (!series.name.ends_with("_info")) plain.labels = series.labels;
    plain.labels.erase("gpu");
    plain.labels.erase("uuid");
    names.insert(plain.Key());
  }
  return names;
}

Names SeriesOfASoundGpu() {
  FakeNode node;
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Observes(node.gpu(0), 0.2));
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_profiled_seconds_total", {}, testing::Gt(0)));
  return SeriesOf(daemon.Page(), node.gpu(0));
}

// The GPU at each index lacks exactly the series of the loss at that index.
void ExpectOnly(const std::vector<Loss>& losses, const Names& all, FakeNode& node,
                const Daemon& daemon) {
  std::vector<Names> expected(losses.size(), all);
  std::vector<Names> served(losses.size());
  for (size_t i = 0; i < losses.size(); ++i) {
    for (const std::string& prefix : losses[i].prefixes) {
      std::erase_if(expected[i], [&](const std::string& name) { return name.starts_with(prefix); });
    }
  }
  EXPECT_TRUE(daemon.Eventually([&](const Scrape& page) {
    for (const FakeGpu& gpu : node.gpus()) served[gpu.index()] = SeriesOf(page, gpu);
    const bool healthy = !page.Has("gputally_gpu_unhealthy_reason");
    return (healthy && served == expected) || testing::Test::HasFailure();
  }));
  for (size_t i = 0; i < losses.size(); ++i) {
    std::vector<std::string> wrong;
    std::ranges::set_symmetric_difference(served[i], expected[i], std::back_inserter(wrong));
    EXPECT_THAT(wrong, testing::IsEmpty()) << "without " << SymbolOf(losses[i].calls.back());
  }
}

class RefusedCall : public testing::TestWithParam<nvml::Return> {};

// One GPU for each call, all at once.
TEST_P(RefusedCall, CostsOnlyItsOwnSeriesAndOneLineInTheLog) {
  const Names all = SeriesOfASoundGpu();
  std::vector<Loss> losses = Losses();
  for (Loss& loss : losses) {
    // Processes that a board cannot list by design are not "unreadable".
    if (GetParam() == nvml::kNotSupported &&
        loss.calls[0] == kDeviceGetComputeRunningProcesses_v3) {
      loss.prefixes.emplace_back("unreadable");
    }
  }
  FakeNode node({.gpus = static_cast<int>(losses.size())});
  for (FakeGpu& gpu : node.gpus()) {
    for (const Function call : losses[gpu.index()].calls)
      gpu.Inject(call, Fault::Error(GetParam()));
  }
  // With so many GPUs, a sanitized daemon on a busy machine can fall seconds behind their reports.
  const Daemon daemon(node, {.settings = {{"collect.interval", "1s"}, {"collect.timeout", "1m"}}});
  ExpectOnly(losses, all, node, daemon);
  EXPECT_EQ(daemon.LogLines(SymbolOf(kDeviceGetFanSpeed)), 1);
  const int lines = daemon.LogLines("");
  ASSERT_TRUE(daemon.Observes(node.gpu(0), 2));
  EXPECT_EQ(daemon.LogLines(""), lines);
}

INSTANTIATE_TEST_SUITE_P(Unsupported, RefusedCall,
                         testing::Values(nvml::kNotSupported, nvml::kNoPermission));

// In parts, which can run side by side.
constexpr size_t kParts = 4;
class MissingSymbol : public testing::TestWithParam<size_t> {};

TEST_P(MissingSymbol, CostsOnlyItsOwnSeries) {
  const Names all = SeriesOfASoundGpu();
  std::vector<Loss> losses = Losses();
  const std::vector<std::string> gpm = losses.back().prefixes;
  losses.insert(losses.end(), {{{kGpmSampleAlloc}, gpm},
                               {{kDeviceGetCurrentClocksEventReasons}, {}},
                               {{kDeviceGetComputeRunningProcesses_v3}, {}},
                               {{kDeviceGetGpuFabricInfoV}, {}},
                               {{kEventSetCreate}, {"xid_errors", "xid_last"}},
                               {{kEventSetWait_v2}, {"xid_errors", "xid_last"}},
                               {{kSystemGetDriverVersion}, {}},
                               {{kSystemGetCudaDriverVersion_v2}, {}}});
  FakeNode node({.sample_period = std::chrono::milliseconds(50)});
  for (size_t i = GetParam(); i < losses.size(); i += kParts) {
    const Loss& loss = losses[i];
    node.InstallLibrary(loss.calls);
    const Daemon daemon(node);
    ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.1));
    ExpectOnly({loss}, all, node, daemon);
  }
}

INSTANTIATE_TEST_SUITE_P(Unsupported, MissingSymbol, testing::Range<size_t>(0, kParts));

TEST(Unsupported, AFieldThatFailsSparesTheRestOfItsBatch) {
  const Names all = SeriesOfASoundGpu();
  const std::pair<unsigned, std::string> fields[] = {
      {nvml::kFieldMemoryTemperature, "memory_temperature"},
      {nvml::kFieldRetiredSingleBit, "retired_pages_total{cause=\"single_bit"},
      {nvml::kFieldRetiredPending, "retirement_pending"},
      {nvml::kFieldRecoveryAction, "recovery_action"},
      {nvml::kFieldHwThermalTime, "throttled_seconds_total{reason=\"hw_thermal"},
      {nvml::kFieldNvLinkDataRx, "nvlink_bytes_total{direction=\"receive"}};
  FakeNode node({.gpus = std::size(fields)});
  std::vector<Loss> losses;
  for (const auto& [field, prefix] : fields) {
    node.gpu(static_cast<int>(losses.size())).FailField(field, nvml::kNotSupported);
    losses.push_back({{kDeviceGetFieldValues}, {prefix}});
  }
  ExpectOnly(losses, all, node, Daemon(node, {.settings = {{"collect.interval", "250ms"}}}));
}

TEST(Unsupported, AReadingThatFailsForAWhileIsAbsentOnlyThatLong) {
  FakeNode node;
  const Daemon daemon(node);
  for (const nvml::Return code : {nvml::kUnknown, nvml::kTimeout}) {
    node.gpu(0).Inject(kDeviceGetEncoderUtilization, Fault::Error(code));
    EXPECT_TRUE(daemon.EventuallyAbsent("gputally_gpu_encoder_utilization_ratio"));
    EXPECT_EQ(daemon.Value("gputally_gpu_up"), 1);
    node.gpu(0).Heal();
    EXPECT_TRUE(daemon.Eventually("gputally_gpu_encoder_utilization_ratio", {}, testing::Eq(0)));
  }
}

}  // namespace
}  // namespace gputally
