#include "e2e/harness/checks.h"

namespace gputally {
namespace {

using testing::DoubleNear;
using testing::Eq;
using testing::Gt;
using enum fake::Function;

struct Expected {
  std::string name;  // After "gputally_gpu_".
  LabelSet labels;
  double value;
};

class Telemetry : public testing::Test {
 protected:
  void Expect(const std::vector<Expected>& all) const {
    for (const auto& [name, labels, value] : all) {
      ASSERT_TRUE(
          daemon.Eventually("gputally_gpu_" + name, {gpu, labels}, DoubleNear(value, 1e-9)));
    }
  }

  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  Daemon daemon{node};
};

TEST_F(Telemetry, MemoryErrors) {
  Expect({{"recovery_action", {{"action", "none"}}, 1}});
  gpu.Update([](Readings& readings) {
    readings.ecc_errors[nvml::kEccCorrected][nvml::kEccVolatile] = 2;
    readings.ecc_errors[nvml::kEccUncorrected][nvml::kEccVolatile] = 3;
    readings.ecc_errors[nvml::kEccCorrected][nvml::kEccAggregate] = 4;
    readings.ecc_errors[nvml::kEccUncorrected][nvml::kEccAggregate] = 5;
    readings.remapped_correctable = 6;
    readings.remapped_uncorrectable = 7;
    readings.remap_pending = 1;
  });
  gpu.SetField(nvml::kFieldRetiredSingleBit, 8);
  gpu.SetField(nvml::kFieldRetiredDoubleBit, 9);
  gpu.SetField(nvml::kFieldRetiredPending, 1);
  gpu.SetField(nvml::kFieldRecoveryAction, 2);
  Expect({{"ecc_errors_total", {{"type", "corrected"}}, 2},
          {"ecc_errors_total", {{"type", "uncorrected"}}, 3},
          {"ecc_lifetime_errors_total", {{"type", "corrected"}}, 4},
          {"ecc_lifetime_errors_total", {{"type", "uncorrected"}}, 5},
          {"remapped_rows_total", {{"cause", "correctable"}}, 6},
          {"remapped_rows_total", {{"cause", "uncorrectable"}}, 7},
          {"remap_pending", {}, 1},
          {"remap_failed", {}, 0},
          {"retired_pages_total", {{"cause", "single_bit"}}, 8},
          {"retired_pages_total", {{"cause", "double_bit"}}, 9},
          {"retirement_pending", {}, 1},
          {"recovery_action", {{"action", "reboot"}}, 1},
          {"recovery_action", {}, 1}});
}

TEST_F(Telemetry, EachThrottleReasonHasItsOwnSeries) {
  const std::pair<uint64_t, const char*> reasons[] = {
      {nvml::kReasonApplicationsClocks, "applications_clocks"},
      {nvml::kReasonSwPowerCap, "sw_power_cap"},
      {nvml::kReasonHwSlowdown, "hw_slowdown"},
      {nvml::kReasonSyncBoost, "sync_boost"},
      {nvml::kReasonSwThermal, "sw_thermal"},
      {nvml::kReasonHwThermal, "hw_thermal"},
      {nvml::kReasonHwPowerBrake, "hw_power_brake"},
      {nvml::kReasonDisplayClocks, "display_clocks"}};
  for (const auto& [bit, reason] : reasons) {
    gpu.Set(&Readings::clock_event_reasons, bit);
    Expect({{"throttled", {{"reason", reason}}, 1}});
    EXPECT_EQ(daemon.Page().Sum("gputally_gpu_throttled"), 1);
  }
}

TEST_F(Telemetry, ThrottledTimeAndThresholds) {
  gpu.SetField(nvml::kFieldSwPowerCapTime, 1'500'000'000);
  gpu.SetField(nvml::kFieldSyncBoostTime, 2'000'000'000);
  gpu.SetField(nvml::kFieldSwThermalTime, 3'000'000'000);
  gpu.SetField(nvml::kFieldHwThermalTime, 4'000'000'000);
  gpu.SetField(nvml::kFieldHwPowerBrakeTime, 5'000'000'000);
  Expect({{"throttled_seconds_total", {{"reason", "sw_power_cap"}}, 1.5},
          {"throttled_seconds_total", {{"reason", "sync_boost"}}, 2},
          {"throttled_seconds_total", {{"reason", "sw_thermal"}}, 3},
          {"throttled_seconds_total", {{"reason", "hw_thermal"}}, 4},
          {"throttled_seconds_total", {{"reason", "hw_power_brake"}}, 5},
          {"temperature_threshold_celsius", {{"threshold", "shutdown"}}, 92},
          {"temperature_threshold_celsius", {{"threshold", "slowdown"}}, 89},
          {"temperature_threshold_celsius", {{"threshold", "memory_max"}}, 95},
          {"temperature_threshold_celsius", {{"threshold", "gpu_max"}}, 87}});
}

TEST_F(Telemetry, ModesAndVideo) {
  gpu.Update([](Readings& readings) {
    readings.performance_state = 8;
    readings.compute_mode = 3;
    readings.persistence = 0;
    readings.encoder = 15;
    readings.decoder = 25;
  });
  Expect({{"performance_state", {}, 8},
          {"compute_mode", {{"mode", "exclusive_process"}}, 1},
          {"persistence_enabled", {}, 0},
          {"ecc_enabled", {}, 1},
          {"mig_enabled", {}, 0},
          {"board_info", {{"serial", "1650000000000"}, {"vbios", "96.00.99.00.01"}}, 1},
          {"encoder_utilization_ratio", {}, 0.15},
          {"decoder_utilization_ratio", {}, 0.25}});
  gpu.Set(&Readings::performance_state, 32);  // NVML's "unknown".
  EXPECT_TRUE(daemon.EventuallyAbsent("gputally_gpu_performance_state"));
}

TEST_F(Telemetry, Links) {
  gpu.Update([](Readings& readings) {
    readings.pcie_generation = 3;
    readings.pcie_lanes = 8;
    readings.pcie_replays = 11;
    readings.links[0] = {true, {1, 2, 3, 4}, 100, 200};
    readings.links[1] = {true, {10, 20, 30, 40}, 1000, 2000};
  });
  const std::vector<Expected> totals = {
      {"nvlink_bytes_total", {{"direction", "transmit"}}, 1100 * 1024},
      {"nvlink_bytes_total", {{"direction", "receive"}}, 2200 * 1024},
      {"nvlink_errors_total", {{"type", "replay"}}, 11},
      {"nvlink_errors_total", {{"type", "recovery"}}, 22},
      {"nvlink_errors_total", {{"type", "crc_flit"}}, 33},
      {"nvlink_errors_total", {{"type", "crc_data"}}, 44}};
  Expect({{"pcie_generation", {}, 3},
          {"pcie_max_generation", {}, 5},
          {"pcie_lanes", {}, 8},
          {"pcie_max_lanes", {}, 16},
          {"pcie_replays_total", {}, 11}});
  Expect(totals);

  // A sum that lost a link and got it back would look like a reset.
  for (const bool up : {false, true}) {
    gpu.Update([&](Readings& readings) { readings.links[1].up = up; });
    Expect({{"nvlink_up", {{"link", "1"}}, up ? 1.0 : 0.0}, {"nvlink_up", {{"link", "0"}}, 1}});
    EXPECT_TRUE(daemon.Observes(gpu, 0.8));
  }
  Expect(totals);
  EXPECT_EQ(daemon.Page().Find("gputally_gpu_nvlink_up").size(), 2);
}

TEST_F(Telemetry, ACounterGoesOnAfterTheHardwareResetsIt) {
  const auto set = [&](uint64_t errors) {
    gpu.Update([&](Readings& readings) {
      readings.ecc_errors[nvml::kEccCorrected][nvml::kEccVolatile] = errors;
    });
  };
  set(10);
  Expect({{"ecc_errors_total", {{"type", "corrected"}}, 10}});
  set(3);
  Expect({{"ecc_errors_total", {{"type", "corrected"}}, 13}});
  set(4);
  Expect({{"ecc_errors_total", {{"type", "corrected"}}, 14}});
}

TEST(TelemetryCounter, StartsAtTheHardwaresValueAndGoesOnAfterItWraps) {
  FakeNode node;
  node.gpu(0).Set(&Readings::pcie_replays, 0xFFFF'FFF0);
  const Daemon daemon(node);
  EXPECT_EQ(daemon.Value("gputally_gpu_pcie_replays_total"), 0xFFFF'FFF0);
  node.gpu(0).Set(&Readings::pcie_replays, 5);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_pcie_replays_total", {}, Eq(0x1'0000'0005)));
}

TEST(TelemetryGpm, RatesAddUpToSecondsAndBytes) {
  const std::tuple<unsigned, std::string, double> activities[] = {
      {nvml::kGpmGraphics, "graphics_active", 90}, {nvml::kGpmSm, "sm_active", 80},
      {nvml::kGpmSmOccupancy, "sm_occupancy", 70}, {nvml::kGpmTensor, "tensor_active", 60},
      {nvml::kGpmDram, "dram_active", 50},         {nvml::kGpmFp16, "fp16_active", 40},
      {nvml::kGpmFp32, "fp32_active", 30},         {nvml::kGpmFp64, "fp64_active", 0}};
  FakeNode node({.gpus = 2});
  FakeGpu& gpu = node.gpu(0);
  for (const auto& [metric, name, percent] : activities) gpu.SetActivity(metric, percent);
  gpu.SetActivity(nvml::kGpmPcieTx, 1024);
  gpu.SetActivity(nvml::kGpmPcieRx, 2048);
  node.gpu(1).Set(&Readings::gpm_supported, false);
  const int64_t start = fake::Now();
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_profiled_seconds_total", gpu, Gt(1)));

  const Scrape page = daemon.Page();
  const double seconds = page.Value("gputally_gpu_profiled_seconds_total").value();
  EXPECT_LT(seconds * 1e6, fake::Now() - start);
  for (const auto& [metric, name, percent] : activities) {
    EXPECT_NEAR(page.Value("gputally_gpu_" + name + "_seconds_total").value() / seconds,
                percent / 100, 1e-3)
        << name;
  }
  EXPECT_NEAR(
      page.Sum("gputally_gpu_pcie_bytes_total", {{"direction", "transmit"}}) / seconds / kGiB, 1,
      1e-3);
  EXPECT_NEAR(
      page.Sum("gputally_gpu_pcie_bytes_total", {{"direction", "receive"}}) / seconds / kGiB, 2,
      1e-3);
  EXPECT_EQ(node.gpu(1).Calls(kGpmSampleGet), 0);
}

struct Group {
  std::string name;
  std::string series;
  std::vector<Function> calls;
  std::vector<unsigned> fields;
};
void PrintTo(const Group& group, std::ostream* stream) { *stream << group.name; }
class TelemetryGroup : public testing::TestWithParam<Group> {};

TEST_P(TelemetryGroup, SwitchedOffCostsNoDriverCalls) {
  const Group& group = GetParam();
  FakeNode node({.gpus = 2});
  node.gpu(1).AddInstance(1, "1g.10gb", 10 * kGiB);
  const auto cost = [&] {
    std::vector<uint64_t> counts;
    counts.reserve(group.calls.size() + group.fields.size());
    for (const Function call : group.calls) counts.push_back(node.Calls(call));
    for (const unsigned field : group.fields) counts.push_back(node.gpu(0).FieldReads(field));
    return counts;
  };
  {
    const Daemon daemon(node, {.settings = {{"collect." + group.name, "false"}}});
    ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.8));
    EXPECT_THAT(cost(), testing::Each(0));
    EXPECT_FALSE(daemon.Page().Has(group.series));
  }
  const Daemon daemon(node);
  EXPECT_TRUE(Eventually([&] { return std::ranges::count(cost(), 0) == 0; }))
      << testing::PrintToString(cost());
}

INSTANTIATE_TEST_SUITE_P(
    , TelemetryGroup,
    testing::Values(
        Group{"ecc",
              "gputally_gpu_ecc_errors_total",
              {kDeviceGetTotalEccErrors, kDeviceGetRemappedRows, kDeviceGetSramEccErrorStatus},
              {nvml::kFieldRetiredSingleBit, nvml::kFieldRetiredDoubleBit,
               nvml::kFieldRetiredPending, nvml::kFieldRecoveryAction}},
        Group{"xid",
              "gputally_gpu_xid_errors_total",
              {kEventSetCreate, kDeviceRegisterEvents, kEventSetWait_v2}},
        Group{"throttle",
              "gputally_gpu_throttled",
              {kDeviceGetCurrentClocksEventReasons, kDeviceGetTemperatureThreshold},
              {nvml::kFieldSwPowerCapTime, nvml::kFieldSyncBoostTime, nvml::kFieldSwThermalTime,
               nvml::kFieldHwThermalTime, nvml::kFieldHwPowerBrakeTime}},
        Group{"modes",
              "gputally_gpu_board_info",
              {kDeviceGetPerformanceState, kDeviceGetComputeMode, kDeviceGetPersistenceMode,
               kDeviceGetEccMode, kDeviceGetSerial, kDeviceGetVbiosVersion}},
        Group{
            "pcie",
            "gputally_gpu_pcie_bytes_total",
            {kDeviceGetCurrPcieLinkGeneration, kDeviceGetMaxPcieLinkGeneration,
             kDeviceGetCurrPcieLinkWidth, kDeviceGetMaxPcieLinkWidth, kDeviceGetPcieReplayCounter}},
        Group{"nvlink",
              "gputally_gpu_nvlink_up",
              {kDeviceGetNvLinkState, kDeviceGetNvLinkErrorCounter, kDeviceGetGpuFabricInfoV},
              {nvml::kFieldNvLinkCount, nvml::kFieldNvLinkDataTx, nvml::kFieldNvLinkDataRx}},
        Group{"video",
              "gputally_gpu_encoder_utilization_ratio",
              {kDeviceGetEncoderUtilization, kDeviceGetDecoderUtilization}},
        Group{"gpm",
              "gputally_gpu_profiled_seconds_total",
              {kGpmQueryDeviceSupport, kGpmSampleAlloc, kGpmSampleGet, kGpmMigSampleGet,
               kGpmMetricsGet}},
        Group{"mig",
              "gputally_mig_info",
              {kDeviceGetMigMode, kDeviceGetMaxMigDeviceCount, kDeviceGetMigDeviceHandleByIndex,
               kGpmMigSampleGet}}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace gputally
