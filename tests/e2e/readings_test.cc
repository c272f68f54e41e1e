#include "e2e/harness/checks.h"

namespace gputally {
namespace {

using testing::DoubleNear;
using testing::Eq;
using testing::Ge;
using testing::Gt;
using enum fake::Function;
using std::chrono_literals::operator""ms;

constexpr char kInvalid[] = "gputally_gpu_invalid_readings_total";
constexpr char kEnergy[] = "gputally_gpu_energy_joules_total";
constexpr char kUsed[] = "gputally_gpu_memory_used_bytes";

TEST(LiveReadings, AGpuIsDescribedUnderItsIndexAndUuid) {
  FakeNode node({.gpus = 2});
  const Scrape page = Daemon(node).Page();
  EXPECT_EQ(
      page.Value("gputally_driver_info", {{"version", "580.178.04"}, {"cuda_version", "13.0"}}), 1);
  EXPECT_EQ(page.Value("gputally_driver_gpus"), 2);
  const std::vector<ScrapedSeries> info = page.Find("gputally_gpu_info", Where(node.gpu(1)));
  ASSERT_EQ(info.size(), 1);
  EXPECT_EQ(info[0].labels, (LabelSet{{"gpu", "1"},
                                      {"uuid", node.gpu(1).uuid()},
                                      {"minor", "0"},
                                      {"name", "NVIDIA H100 80GB HBM3"},
                                      {"pci_bus_id", "00000000:1C:00.0"}}));
}

TEST(LiveReadings, GaugesFollowTheDriverInBaseUnits) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  const Daemon daemon(node);
  gpu.SetBusy(0.37);
  gpu.SetPower(312.5);
  gpu.SetTemperature(71);
  gpu.SetField(nvml::kFieldMemoryTemperature, 64);
  gpu.Set(&Readings::memory_utilization, 12);
  gpu.Set(&Readings::memory_used, 3 * kGiB);
  gpu.Set(&Readings::power_limit_milliwatts, 450'000);
  gpu.Set(&Readings::fan, 85);
  const std::tuple<std::string, LabelSet, double> expected[] = {
      {"utilization_ratio", {}, 0.37},
      {"memory_utilization_ratio", {}, 0.12},
      {"memory_total_bytes", {}, 85'520'809'984},
      {"memory_reserved_bytes", {}, 503'316'480},
      {"memory_used_bytes", {}, 3 * kGiB},
      {"memory_free_bytes", {}, 85'017'493'504 - 3 * kGiB},
      {"temperature_celsius", {}, 71},
      {"memory_temperature_celsius", {}, 64},
      {"power_watts", {}, 312.5},
      {"power_limit_watts", {}, 450},
      {"fan_speed_ratio", {}, 0.85},
      {"clock_hertz", {{"clock", "graphics"}}, 1410e6},
      {"clock_hertz", {{"clock", "sm"}}, 1425e6},
      {"clock_hertz", {{"clock", "memory"}}, 2593e6},
      {"clock_hertz", {{"clock", "video"}}, 1275e6},
      {"max_clock_hertz", {{"clock", "sm"}}, 1980e6},
      {"max_clock_hertz", {{"clock", "memory"}}, 2619e6},
      {"processes", {}, 0},
      {"busy_source_info", {{"source", "samples"}}, 1},
      {"invalid_readings_total", {}, 0}};
  for (const auto& [name, labels, value] : expected) {
    EXPECT_TRUE(daemon.Eventually("gputally_gpu_" + name, {gpu, labels}, DoubleNear(value, 1e-9)));
  }
}

TEST(LiveReadings, EightyGpusAllAnswer) {
  const FakeNode node({.gpus = 80});
  const Daemon daemon(node, {.settings = {{"collect.interval", "5s"}}});
  EXPECT_TRUE(AllAreUp(daemon, 80));
}

TEST(BusyTime, IsTheTrueBusyTimeWhateverTheRhythm) {
  FakeNode node({.gpus = 3});
  const Daemon daemon(node, {.settings = {{"collect.interval", "1s"}}});
  for (const FakeGpu& gpu : node.gpus())
    ASSERT_TRUE(daemon.Eventually(kObservedSeconds, gpu, Gt(0)));
  // Real loads fall between whole percents.
  node.gpu(0).SetPulse(std::chrono::microseconds(10'200), 40ms);
  node.gpu(1).SetPulse(100ms, 1000ms);
  node.gpu(2).SetPulse(300ms, 3'600'000ms);
  ASSERT_TRUE(daemon.Observes(node.gpu(0), 2));
  for (FakeGpu& gpu : node.gpus()) gpu.SetBusy(0);
  SettledBusySeconds(daemon, node.gpu(0));
  for (const FakeGpu& gpu : node.gpus()) {
    EXPECT_TRUE(daemon.Eventually(kBusySeconds, gpu, DoubleNear(gpu.TrueBusySeconds(), 0.02)));
  }
}

TEST(BusyTime, WhatWasInTheBufferBeforeTheStartIsNotCounted) {
  FakeNode node;
  node.gpu(0).SetBusy(1);
  ASSERT_TRUE(Eventually([&] { return node.gpu(0).TrueBusySeconds() > 1; }));
  const double before = node.gpu(0).TrueBusySeconds();
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.4));
  const Scrape page = daemon.Page();
  EXPECT_LE(page.Value(kObservedSeconds), node.gpu(0).TrueBusySeconds() - before);
  EXPECT_NEAR(page.Value(kBusySeconds).value(), page.Value(kObservedSeconds).value(), 1e-6);
}

TEST(BusyTime, StaysRightWhenOneCallTakesFiveSeconds) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(gpu, 0.2));
  gpu.Inject(kDeviceGetTemperature, Fault::Delay(5000ms).Once());
  gpu.SetPulse(700ms, 1900ms);
  ASSERT_TRUE(daemon.Observes(gpu, 5));
  gpu.SetBusy(0);
  EXPECT_NEAR(SettledBusySeconds(daemon, gpu), gpu.TrueBusySeconds(), 0.03);
}

TEST(BusyTime, IsNotStretchedOverAGapInTheSamples) {
  FakeNode node({.sample_period = 20ms});  // The buffer then holds 1.42 s.
  FakeGpu& gpu = node.gpu(0);
  gpu.SetBusy(1);
  const Daemon daemon(node, {.settings = {{"collect.timeout", "5m"}}});
  ASSERT_TRUE(daemon.Observes(gpu, 0.2));
  gpu.Inject(kDeviceGetSamples, Fault::Delay(2500ms).Once());
  ASSERT_TRUE(daemon.Observes(gpu, 2));
  const double observed = daemon.Value(kObservedSeconds).value();
  EXPECT_LE(observed, gpu.TrueBusySeconds() - 1);
}

TEST(BusyTime, FallsBackOnTheGaugeWithoutSamples) {
  FakeNode node({.gpus = 2});
  node.gpu(0).Inject(kDeviceGetSamples, Fault::Error(nvml::kNotSupported));
  node.gpu(1).Set(&Readings::samples_are_empty, true);
  for (FakeGpu& gpu : node.gpus()) gpu.Set(&Readings::forced_utilization, 40);
  const Daemon daemon(node);
  for (const FakeGpu& gpu : node.gpus()) {
    EXPECT_TRUE(
        daemon.Eventually("gputally_gpu_busy_source_info", {gpu, {{"source", "gauge"}}}, Eq(1)));
    ASSERT_TRUE(daemon.Eventually(kObservedSeconds, gpu, Gt(0.5)));
    const Scrape page = daemon.Page();
    EXPECT_NEAR(page.Sum(kBusySeconds, Where(gpu)) / page.Sum(kObservedSeconds, Where(gpu)), 0.4,
                1e-6);
  }
  node.gpu(1).Set(&Readings::samples_are_empty, false);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_busy_source_info",
                                {node.gpu(1), {{"source", "samples"}}}, Eq(1)));
}

TEST(Energy, StartsAtZeroAndOutlastsAResetOfTheCounter) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.SetPower(0);
  const double before = gpu.TrueEnergyJoules();
  const Daemon daemon(node);
  const ConstantScraper scraper(daemon);
  EXPECT_EQ(daemon.Value(kEnergy), 0);
  const auto burn = [&](double until) {
    gpu.SetPower(500);
    EXPECT_TRUE(daemon.Eventually(kEnergy, gpu, Ge(until)));
    gpu.SetPower(0);
    // The hardware's counter corrects what was filled in from power.
    const uint64_t reads = gpu.Calls(kDeviceGetTotalEnergyConsumption);
    EXPECT_TRUE(
        Eventually([&] { return gpu.Calls(kDeviceGetTotalEnergyConsumption) > reads + 1; }));
  };
  burn(400);
  gpu.SetEnergyCounter(0);
  burn(0);
  burn(1000);
  const double truth = gpu.TrueEnergyJoules() - before;
  EXPECT_TRUE(daemon.Eventually(kEnergy, gpu, DoubleNear(truth, 0.15 * truth)));
}

TEST(InvalidReadings, AnImpossibleUtilizationIsDroppedAndNotTakenForIdle) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.Set(&Readings::forced_utilization, 4294967295U);
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Grows(kInvalid, gpu, 10));
  const Scrape page = daemon.Page();
  EXPECT_FALSE(page.Has("gputally_gpu_utilization_ratio"));
  EXPECT_EQ(page.Sum(kBusySeconds), 0);
  EXPECT_EQ(page.Sum(kObservedSeconds), 0);
  EXPECT_EQ(page.Value("gputally_gpu_up"), 1);
}

TEST(InvalidReadings, AnImpossibleTemperatureIsNeitherClampedNorKept) {
  FakeNode node;
  const Daemon daemon(node);
  node.gpu(0).SetTemperature(201);
  node.gpu(0).SetField(nvml::kFieldMemoryTemperature, 65535);
  EXPECT_TRUE(daemon.EventuallyAbsent("gputally_gpu_temperature_celsius"));
  EXPECT_TRUE(daemon.EventuallyAbsent("gputally_gpu_memory_temperature_celsius"));
  EXPECT_GT(daemon.Value(kInvalid), 0);
  node.gpu(0).SetTemperature(60);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_temperature_celsius", {}, Eq(60)));
}

TEST(InvalidReadings, GarbageFromEveryCallReachesNoSeries) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  node.AddProcess({.pid = 100});
  gpu.AddProcess({.pid = 100});
  const Daemon daemon(node);
  const ConstantScraper scraper(daemon, [](const Scrape& page) {
    EXPECT_EQ(page.Find("gputally_gpu_info", {{"name", "NVIDIA H100 80GB HBM3"}}).size(), 1);
    for (const ScrapedSeries& series : page.series()) {
      const bool large = series.name.ends_with("_bytes") || series.name.ends_with("_hertz");
      if (series.name.starts_with("gputally_gpu_")) {
        EXPECT_LT(series.value, large ? 1e11 : 1e6) << series;
      }
    }
  });
  gpu.Inject(kEvery, Fault::Garbage());
  const uint64_t reads = gpu.Calls(kDeviceGetPcieReplayCounter);
  EXPECT_TRUE(Eventually([&] { return gpu.Calls(kDeviceGetPcieReplayCounter) > reads + 1; }));
  gpu.Heal();
  EXPECT_TRUE(daemon.Observes(gpu, 1));
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_healthy", gpu, Eq(1)));
}

TEST(GpuMemory, TheOlderCallServesWhenTheNewerIsMissing) {
  FakeNode node;
  node.InstallLibrary({kDeviceGetMemoryInfo_v2});
  const Scrape page = Daemon(node).Page();
  EXPECT_EQ(page.Value(kUsed), 503'316'480);
  EXPECT_EQ(page.Value("gputally_gpu_memory_total_bytes"), 85'520'809'984);
  EXPECT_FALSE(page.Has("gputally_gpu_memory_reserved_bytes"));
}

TEST(GpuMemory, UnifiedMemoryHasNoTotalAndIsUsedByItsProcesses) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  for (const Function call : {kDeviceGetMemoryInfo, kDeviceGetMemoryInfo_v2})
    gpu.Inject(call, Fault::Error(nvml::kNotSupported));
  gpu.AddProcess({.pid = 100, .memory = 2 * kGiB});
  gpu.AddProcess({.pid = 101, .memory = 3 * kGiB, .lists = fake::kCompute | fake::kGraphics});
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually(kUsed, gpu, Eq(5 * kGiB)));
  const Scrape page = daemon.Page();
  EXPECT_FALSE(page.Has("gputally_gpu_memory_total_bytes"));
  EXPECT_FALSE(page.Has("gputally_gpu_memory_free_bytes"));
  EXPECT_EQ(page.Value("gputally_host_memory_physical_bytes"), FakeNode::kPhysicalMemory);
}

}  // namespace
}  // namespace gputally
