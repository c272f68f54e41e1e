// What is counted, and for whom, when the driver's figures are odd or false.

#include "e2e/harness/checks.h"
#include "e2e/owner_support.h"

namespace gputally::owner_test {
namespace {

using testing::Eq;
using testing::Ge;
using testing::Gt;
using enum fake::Function;

constexpr char kBoardEnergy[] = "gputally_gpu_energy_joules_total";
constexpr char kInvalid[] = "gputally_gpu_invalid_readings_total";
constexpr char kHealthy[] = "gputally_gpu_healthy";
constexpr int kAda = 101;
constexpr int kBob = 102;

Where Job(const FakeGpu& gpu, int job) { return {gpu, {{"slurm_job", std::to_string(job)}}}; }
Where Nobody(const FakeGpu& gpu) { return {gpu, {{"user", "unknown"}}}; }

// The job's number is also its pid.
void StartJob(FakeNode& node, FakeGpu& gpu, int job, double busy = 0) {
  node.AddProcess({.pid = job, .cgroup = InJob(job)});
  gpu.AddProcess({.pid = job, .busy = busy});
}

testing::AssertionResult IsCalled(const FakeGpu& gpu, Function call, uint64_t times) {
  const uint64_t before = gpu.Calls(call);
  return Eventually([&] { return gpu.Calls(call) >= before + times; })
             ? testing::AssertionSuccess()
             : testing::AssertionFailure() << "the call was not made";
}

// Each gives one wild value, or one false 0. The last two are read only at the slow pace.
constexpr Function kCounterCalls[] = {kDeviceGetTotalEccErrors, kDeviceGetTotalEnergyConsumption,
                                      kDeviceGetPcieReplayCounter, kDeviceGetNvLinkErrorCounter};

void ExpectTrueCounters(const Daemon& daemon, const FakeGpu& gpu) {
  for (const Function call : kCounterCalls) ASSERT_TRUE(IsCalled(gpu, call, 1));
  ASSERT_TRUE(IsCalled(gpu, kDeviceGetPcieReplayCounter, 3));
  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Sum("gputally_gpu_ecc_errors_total"), 5);
  EXPECT_EQ(page.Sum("gputally_gpu_pcie_replays_total"), 7);
  EXPECT_EQ(page.Sum("gputally_gpu_nvlink_errors_total"), 9);
  EXPECT_LE(page.Sum(kBoardEnergy), 1.05 * gpu.TrueEnergyJoules());
  EXPECT_EQ(page.Value(kHealthy), 1);
}

void GiveCountersAPast(FakeGpu& gpu) {
  gpu.Update([](Readings& readings) {
    readings.ecc_errors[nvml::kEccCorrected][nvml::kEccVolatile] = 5;
    readings.pcie_replays = 7;
    readings.links[0].errors[nvml::kNvLinkErrorReplay] = 9;
  });
}

TEST(WildCounters, OneFalseValueLeavesNoTraceWheneverItComes) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  GiveCountersAPast(gpu);
  const auto strike = [&](uint8_t byte) {
    for (const Function call : kCounterCalls) gpu.Inject(call, Fault::Garbage(byte).Once());
  };
  strike(0x30);
  const Daemon daemon(node);
  ExpectTrueCounters(daemon, gpu);
  for (const uint8_t byte : {0x30, 0}) {
    const double invalid = daemon.Value(kInvalid).value();
    strike(byte);
    ExpectTrueCounters(daemon, gpu);
    EXPECT_GE(daemon.Value(kInvalid), invalid + std::size(kCounterCalls));
  }
}

TEST(WildCounters, AFalseZeroAfterABriefLossEndsNoXid) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  const Daemon daemon(node);
  ASSERT_TRUE(Eventually([&] { return gpu.EventRegistrations() > 0; }));
  gpu.RaiseXid(119);
  ASSERT_TRUE(daemon.Eventually(kHealthy, gpu, Eq(0)));
  gpu.Fail(nvml::kGpuIsLost);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", gpu, Eq(0)));
  gpu.Inject(kDeviceGetTotalEnergyConsumption, Fault::Garbage(0).Once());
  gpu.Inject(kEvery, {});
  ASSERT_TRUE(IsCalled(gpu, kDeviceGetTotalEnergyConsumption, 6));
  EXPECT_EQ(daemon.Value(kHealthy), 0);
  EXPECT_LE(daemon.Value(kBoardEnergy), 1.05 * gpu.TrueEnergyJoules());
}

TEST(DriverClock, AnySettingGivesTheSameBusyTimeAndShares) {
  const int64_t offsets[] = {2'000'000, -2'000'000, 3'600'000'000 - fake::Now()};
  FakeNode node({.gpus = std::size(offsets) + 1});
  for (FakeGpu& gpu : node.gpus()) {
    gpu.Set(&Readings::sample_clock_offset, offsets[gpu.index() % std::size(offsets)]);
    StartJob(node, gpu, kAda, 0.1);
    StartJob(node, gpu, kBob, 0.3);
  }
  FakeGpu& without_samples = node.gpus().back();
  without_samples.Inject(kDeviceGetSamples, Fault::Error(nvml::kNotSupported));
  const Daemon daemon(node, Paced());
  for (FakeGpu& gpu : node.gpus()) {
    ASSERT_TRUE(daemon.Observes(gpu, 0.5));
    gpu.SetBusy(1);
  }
  ASSERT_TRUE(daemon.Eventually(kBusySeconds, without_samples, Gt(3)));
  for (FakeGpu& gpu : node.gpus()) gpu.SetBusy(0);
  for (const FakeGpu& gpu : node.gpus()) {
    const double busy = SettledBusySeconds(daemon, gpu);
    const Scrape page = daemon.Page();
    EXPECT_NEAR(page.Sum(kBusy, Job(gpu, kBob)), 0.75 * busy, 0.1 * busy) << gpu.index();
    if (&gpu == &without_samples) continue;
    EXPECT_NEAR(busy, gpu.TrueBusySeconds(), 0.01);
    EXPECT_TRUE(page.Has("gputally_gpu_busy_source_info", Where(gpu, {{"source", "samples"}})));
  }
}

TEST(BusyTime, ALightLoadIsWithinHalfAPercentThoughTheDriverRoundsDown) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.SetBusy(0.1353);
  ASSERT_TRUE(Eventually([&] { return gpu.TrueBusySeconds() > 0.06; }));
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(gpu, 0.5));
  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Value("gputally_gpu_utilization_ratio"), 0.13);
  EXPECT_NEAR(page.Sum(kBusySeconds) / page.Sum(kObservedSeconds), 0.1353, 0.005 * 0.1353);
}

// Ada works while the calls fail. Bob follows her, at no power, and the calls recover.
Scrape AfterAFailureDuringAdasJob(FakeNode& node, const std::vector<Function>& calls) {
  FakeGpu& gpu = node.gpu(0);
  gpu.SetPower(0);
  StartJob(node, gpu, kAda);
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually(kHeld, Job(gpu, kAda), Gt(0)));
  for (const Function call : calls) gpu.Inject(call, Fault::Error(nvml::kTimeout));
  EXPECT_TRUE(IsCalled(gpu, kDeviceGetTotalEnergyConsumption, 2));
  gpu.SetPower(500);
  EXPECT_TRUE(daemon.Observes(gpu, 3));
  gpu.SetPower(0);
  EXPECT_TRUE(IsCalled(gpu, kDeviceGetTotalEnergyConsumption, 2));
  node.EndProcess(kAda);
  StartJob(node, gpu, kBob);
  EXPECT_TRUE(daemon.Eventually(kHeld, Job(gpu, kBob), Gt(0.3)));
  gpu.Heal();
  EXPECT_TRUE(IsCalled(gpu, kDeviceGetTotalEnergyConsumption, 5));
  EXPECT_TRUE(daemon.Observes(gpu, 0.4));
  return daemon.Page();
}

TEST(EnergyFromPower, EachOwnerGetsTheirOwnWhileTheCounterFails) {
  FakeNode node;
  const Scrape page = AfterAFailureDuringAdasJob(node, {kDeviceGetTotalEnergyConsumption});
  const FakeGpu& gpu = node.gpu(0);
  const double truth = gpu.TrueEnergyJoules();
  EXPECT_NEAR(page.Sum(kEnergy, Job(gpu, kAda)), truth, 0.15 * truth);
  EXPECT_NEAR(page.Sum(kEnergy, Job(gpu, kBob)), 0, 0.01);
}

TEST(EnergyFromPower, WhatNeitherTheCounterNorPowerCouldDateIsNobodys) {
  FakeNode node;
  const Scrape page =
      AfterAFailureDuringAdasJob(node, {kDeviceGetTotalEnergyConsumption, kDeviceGetPowerUsage});
  const FakeGpu& gpu = node.gpu(0);
  const double truth = gpu.TrueEnergyJoules();
  EXPECT_NEAR(page.Sum(kEnergy, Nobody(gpu)), truth, 0.05 * truth);
  EXPECT_NEAR(page.Sum(kEnergy, Job(gpu, kBob)), 0, 0.01);
}

TEST(EnergyFromPower, ABoardWithoutACounterHasItsPowerSummed) {
  FakeNode node({.gpus = 2});
  node.gpu(0).Inject(kDeviceGetTotalEnergyConsumption, Fault::Error(nvml::kNotSupported));
  node.gpu(1).Inject(kDeviceGetTotalEnergyConsumption, Fault::Garbage(0));
  for (FakeGpu& gpu : node.gpus()) gpu.SetPower(0);
  const Daemon daemon(node);
  for (FakeGpu& gpu : node.gpus()) {
    const double before = gpu.TrueEnergyJoules();
    gpu.SetPower(500);
    ASSERT_TRUE(daemon.Eventually(kBoardEnergy, gpu, Ge(1500)));
    gpu.SetPower(0);
    const double truth = gpu.TrueEnergyJoules() - before;
    EXPECT_TRUE(daemon.Eventually(kBoardEnergy, gpu, testing::DoubleNear(truth, 0.15 * truth)));
  }
}

TEST(PerProcessUtilization, AnIdleProcessThatExitsIsNotBilledWhenTheCallFails) {
  const Fault faults[] = {Fault::Error(nvml::kTimeout), Fault::Error(nvml::kNotSupported),
                          Fault::Garbage(0x7F)};
  FakeNode node({.gpus = std::size(faults)});
  for (FakeGpu& gpu : node.gpus()) {
    gpu.Inject(kDeviceGetProcessUtilization, faults[gpu.index()]);
    StartJob(node, gpu, kAda, 1);
    StartJob(node, gpu, kBob);
    gpu.SetBusy(1);
  }
  const Daemon daemon(node, {.settings = {{"collect.interval", "1s"}}});
  for (const FakeGpu& gpu : node.gpus()) ASSERT_TRUE(daemon.Eventually(kBusy, Nobody(gpu), Gt(0)));
  node.EndProcess(kBob);
  for (const FakeGpu& gpu : node.gpus()) {
    ASSERT_TRUE(daemon.Eventually(kBusy, Job(gpu, kAda), Gt(0)));
    EXPECT_EQ(daemon.Value(kBusy, Job(gpu, kBob)), 0) << gpu.index();
  }
}

TEST(PerProcessUtilization, NotFoundMeansThatTheWorkWasOfOneWhoHasExited) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.Inject(kDeviceGetProcessUtilization, Fault::Error(nvml::kNotFound));
  StartJob(node, gpu, kAda);
  StartJob(node, gpu, kBob, 1);
  gpu.SetBusy(1);
  const Daemon daemon(node, {.settings = {{"collect.interval", "1s"}}});
  ASSERT_TRUE(daemon.Eventually(kBusy, Nobody(gpu), Gt(0)));
  node.EndProcess(kBob);
  EXPECT_TRUE(daemon.Eventually(kBusy, Job(gpu, kBob), Gt(0)));
}

TEST(Mig, AnInstanceThatIsSplitKeepsItsOwnProfile) {
  FakeNode node;
  node.gpu(0).AddInstance(1, "1c.3g.71gb", 71 * kGiB);
  node.gpu(0).AddInstance(1, "2c.3g.71gb", 71 * kGiB);
  node.gpu(0).AddInstance(9, "1g.18gb+me", 18 * kGiB);
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually("gputally_mig_info", {{"profile", "3g.71gb"}}, Eq(1)));
  EXPECT_TRUE(daemon.Eventually("gputally_mig_info", {{"profile", "1g.18gb+me"}}, Eq(1)));
}

}  // namespace
}  // namespace gputally::owner_test
