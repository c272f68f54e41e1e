// Costly calls are left out where nothing is lost by it.

#include "e2e/harness/checks.h"
#include "e2e/owner_support.h"
#include "model/time.h"

namespace gputally::owner_test {
namespace {

using testing::Gt;
using enum fake::Function;

constexpr char kProfiled[] = "gputally_gpu_profiled_seconds_total";

// How often the call is made for each report, over so many of them.
double CallsAReport(const FakeGpu& gpu, Function call, uint64_t reports) {
  const uint64_t calls = gpu.Calls(call);
  const uint64_t first = gpu.Calls(kDeviceGetTemperature);
  EXPECT_TRUE(Eventually([&] { return gpu.Calls(kDeviceGetTemperature) >= first + reports; }));
  return static_cast<double>(gpu.Calls(call) - calls) /
         static_cast<double>(gpu.Calls(kDeviceGetTemperature) - first);
}

TEST(Pace, AnIdleGpuIsSparedTheCostlyCallsAndItsTimeIsStillCounted) {
  FakeNode node;
  FakeGpu& gpu = node.gpu(0);
  const Daemon daemon(node, {.settings = {{"collect.interval", "300ms"}}});
  ASSERT_TRUE(daemon.Observes(gpu, 1));
  const Scrape before = daemon.Page();
  const Time start = Clock::now();
  EXPECT_LT(CallsAReport(gpu, kDeviceGetSamples, 12), 0.75);
  EXPECT_LT(CallsAReport(gpu, kGpmMetricsGet, 12), 0.5);
  const Scrape after = daemon.Page();
  EXPECT_NEAR(after.Sum(kObservedSeconds),
              Seconds(Clock::now() - start) + before.Sum(kObservedSeconds), 1);
  EXPECT_TRUE(daemon.Eventually(kProfiled, gpu, Gt(after.Sum(kObservedSeconds))));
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
  EXPECT_GT(CallsAReport(gpu, kGpmMetricsGet, 12), 0.75);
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
  EXPECT_LT(CallsAReport(gpu, kGpmMetricsGet, 18), 0.7);
  node.EndProcess(100);
  ASSERT_TRUE(daemon.EventuallyAbsent(kProcesses));
  const Scrape page = daemon.Page();
  EXPECT_NEAR(page.Sum(kProfiled), page.Sum(kObservedSeconds), 0.5);
  EXPECT_NEAR(page.Sum("gputally_gpu_sm_active_seconds_total") / page.Sum(kProfiled), 0.8, 0.02);
}

}  // namespace
}  // namespace gputally::owner_test
