// Costly calls are left out where nothing is lost by it.

#include "e2e/harness/checks.h"
#include "e2e/owner_support.h"
#include "model/time.h"

namespace gputally::owner_test {
namespace {

using namespace std::chrono_literals;
using testing::Gt;
using enum fake::Function;

constexpr char kProfiled[] = "gputally_gpu_profiled_seconds_total";
constexpr char kBoardEnergy[] = "gputally_gpu_energy_joules_total";

// How often the call is made while the GPU reports so many times.
uint64_t CallsIn(const FakeGpu& gpu, Function call, uint64_t reports) {
  const uint64_t calls = gpu.Calls(call);
  const uint64_t first = gpu.Calls(kDeviceGetTemperature);
  EXPECT_TRUE(Eventually([&] { return gpu.Calls(kDeviceGetTemperature) >= first + reports; }));
  return gpu.Calls(call) - calls;
}

// A slow machine only makes fewer calls, so this holds at any speed. The two extra calls are one
// that is under way at the start, and one that the slow pace adds.
void ExpectAtMostEvery(Duration period, const FakeGpu& gpu, Function call, uint64_t reports) {
  const Time start = Clock::now();
  const auto calls = static_cast<int64_t>(CallsIn(gpu, call, reports));
  EXPECT_LE(calls, (Clock::now() - start) / period + 2);
}

TEST(Pace, AnIdleGpuIsSparedTheCostlyCallsAndItsTimeIsStillCounted) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.SetPower(100);
  const Daemon daemon(node, {.settings = {{"collect.interval", "300ms"}}});
  ASSERT_TRUE(daemon.Observes(gpu, 1));
  const Scrape before = daemon.Page();
  ExpectAtMostEvery(5 * 300ms, gpu, kGpmMetricsGet, 12);
  ExpectAtMostEvery(59 * 300ms, gpu, kDeviceGetTotalEnergyConsumption, 12);
  const Scrape after = daemon.Page();
  // At a steady power, energy tells how much time lies between the two pages.
  EXPECT_NEAR(after.Sum(kObservedSeconds) - before.Sum(kObservedSeconds),
              (after.Sum(kBoardEnergy) - before.Sum(kBoardEnergy)) / 100, 1);
  EXPECT_TRUE(daemon.Eventually(kProfiled, gpu, Gt(after.Sum(kObservedSeconds))));
}

TEST(Pace, TheEnergyCounterIsReadSeldomUnderAJobThoughPowerStraysFromIt) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.SetPower(100);
  gpu.Inject(kDeviceGetPowerUsage, Fault::Wild(130'000));
  gpu.AddProcess({.pid = 100});
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(gpu, 1));
  ExpectAtMostEvery(11 * 100ms, gpu, kDeviceGetTotalEnergyConsumption, 24);
}

TEST(Pace, TheEnergyCounterIsReadWhenAProcessComesOrGoes) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  const Daemon daemon(node, {.settings = {{"collect.interval", "5s"}}});
  for (const int processes : {1, 0, 1, 0}) {
    const uint64_t reads = gpu.Calls(kDeviceGetTotalEnergyConsumption);
    processes == 1 ? gpu.AddProcess({.pid = 100}) : gpu.RemoveProcess(100);
    ASSERT_TRUE(daemon.Eventually("gputally_gpu_processes", gpu, testing::Eq(processes)));
    EXPECT_GT(gpu.Calls(kDeviceGetTotalEnergyConsumption), reads);
  }
}

TEST(Pace, WorkThatEndsAnIdleSpellIsCountedFromItsStart) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  const Daemon daemon(node, {.settings = {{"collect.interval", "300ms"}}});
  for (const bool with_process : {false, true}) {
    ASSERT_TRUE(daemon.Observes(gpu, 1.5));
    if (with_process) gpu.AddProcess({.pid = 100});
    gpu.SetBusy(1);
    ASSERT_TRUE(daemon.Grows(kBusySeconds, gpu, 0.3));
    gpu.SetBusy(0);
    EXPECT_NEAR(SettledBusySeconds(daemon, gpu), gpu.TrueBusySeconds(), 0.02);
  }
}

TEST(Pace, AnEmptyGpusActivityIsReadEachTimeUntilItShowsNoKernel) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  gpu.SetActivity(nvml::kGpmGraphics, 100);
  const Daemon daemon(node, {.settings = {{"collect.interval", "300ms"}}});
  ASSERT_TRUE(daemon.Observes(gpu, 1));
  EXPECT_GT(CallsIn(gpu, kGpmMetricsGet, 12), 9U);
}

TEST(Pace, AWorkingGpusActivityIsReadLessOftenAndNoneIsMissed) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  node.AddProcess({.pid = 100, .cgroup = InJob(501)});
  gpu.AddProcess({.pid = 100});
  gpu.SetBusy(1);
  gpu.SetActivity(nvml::kGpmSm, 80);
  gpu.SetActivity(nvml::kGpmDram, 40);
  const Daemon daemon(node, {.settings = {{"collect.interval", "200ms"}}});
  ASSERT_TRUE(daemon.Eventually(kProfiled, gpu, Gt(0.5)));
  // Every third report, and the slow pace's every sixth may fall between two of those.
  ExpectAtMostEvery(400ms, gpu, kGpmMetricsGet, 18);
  node.EndProcess(100);
  ASSERT_TRUE(daemon.EventuallyAbsent(kProcesses));
  const Scrape page = daemon.Page();
  EXPECT_NEAR(page.Sum(kProfiled), page.Sum(kObservedSeconds), 0.5);
  EXPECT_NEAR(page.Sum("gputally_gpu_sm_active_seconds_total") / page.Sum(kProfiled), 0.8, 0.02);
}

}  // namespace
}  // namespace gputally::owner_test
