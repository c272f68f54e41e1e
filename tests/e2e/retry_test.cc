// What fails in the driver's libraries shows in gputally_source_up, and is tried again.

#include <filesystem>

#include "e2e/harness/checks.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::Gt;
using enum fake::Function;

constexpr char kUp[] = "gputally_source_up";
constexpr char kXidCount[] = "gputally_gpu_xid_errors_total";

Where Source(const char* name) { return {{"source", name}}; }

TEST(Retry, AnXidWatchThatFailsOnOneGpuIsDownUntilItWorks) {
  for (const Function call : {kEventSetCreate, kDeviceRegisterEvents, kEventSetWait_v2}) {
    SCOPED_TRACE(fake::kSymbols[static_cast<int>(call)]);
    FakeNode node({.gpus = 2});
    FaultPanel& panel = call == kDeviceRegisterEvents ? node.gpu(1) : node.driver();
    panel.Inject(call, Fault::Error(nvml::kUnknown));
    const Daemon daemon(node);
    ASSERT_TRUE(daemon.Eventually(kUp, Source("xid_events"), Eq(0)));
    ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.3));
    EXPECT_EQ(daemon.Value(kUp, Source("xid_events")), 0);
    panel.Heal();
    ASSERT_TRUE(daemon.Eventually(kUp, Source("xid_events"), Eq(1)));
    node.gpu(1).RaiseXid(13);
    EXPECT_TRUE(daemon.Eventually(kXidCount, node.gpu(1), Eq(1)));
  }
}

TEST(Retry, GpmThatFailsIsDownUntilItWorks) {
  for (const Function call : {kGpmQueryDeviceSupport, kGpmSampleGet, kGpmMetricsGet}) {
    SCOPED_TRACE(fake::kSymbols[static_cast<int>(call)]);
    FakeNode node;
    node.gpu(0).Inject(call, Fault::Error(nvml::kTimeout));
    const Daemon daemon(node);
    ASSERT_TRUE(daemon.Eventually(kUp, Source("gpm"), Eq(0)));
    node.gpu(0).Heal();
    EXPECT_TRUE(daemon.Eventually(kUp, Source("gpm"), Eq(1)));
    EXPECT_TRUE(daemon.Eventually("gputally_gpu_profiled_seconds_total", {}, Gt(0)));
  }
}

TEST(Retry, WhatNoGpuOffersIsNoSource) {
  FakeNode node;
  node.gpu(0).Set(&Readings::gpm_supported, 0);
  node.gpu(0).Inject(kDeviceRegisterEvents, Fault::Error(nvml::kNotSupported));
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.3));
  EXPECT_FALSE(daemon.Page().Has(kUp, Source("gpm")));
  EXPECT_FALSE(daemon.Page().Has(kUp, Source("xid_events")));
}

TEST(Retry, TheDriversVersionIsAskedForUntilItIsKnown) {
  FakeNode node;
  node.driver().Inject(kSystemGetDriverVersion, Fault::Error(nvml::kTimeout));
  const Daemon daemon(node);
  const Where version = {{"version", "580.178.04"}};
  EXPECT_FALSE(daemon.Page().Has("gputally_driver_info", version));
  node.driver().Heal();
  EXPECT_TRUE(daemon.Eventually("gputally_driver_info", version, Eq(1)));
}

TEST(Retry, AKernelLogAndABusThatAppearLateAreRead) {
  FakeNode node;
  const std::string paths[] = {node.kernel_log(), node.files() / "sys/bus"};
  node.LogXid(node.gpu(0), 13);
  for (const std::string& path : paths) std::filesystem::rename(path, path + ".away");
  const Daemon daemon(node);
  for (const char* name : {"kernel_log", "pci"}) EXPECT_EQ(daemon.Value(kUp, Source(name)), 0);
  for (const std::string& path : paths) std::filesystem::rename(path + ".away", path);
  for (const char* name : {"kernel_log", "pci"})
    EXPECT_TRUE(daemon.Eventually(kUp, Source(name), Eq(1)));
  EXPECT_TRUE(daemon.Eventually(kXidCount, node.gpu(0), Eq(1)));
}

TEST(Retry, CudaThatFailsIsAskedAgain) {
  FakeNode node;
  node.SetCudaError("cudaErrorUnknown", "cannot open /dev/nvidia-uvm: Permission denied");
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually(kUp, Source("cuda"), Eq(0)));
  EXPECT_TRUE(daemon.EventuallyLogs("cudaErrorUnknown (cannot open /dev/nvidia-uvm"));
  node.SetCudaOrder({0});
  EXPECT_TRUE(daemon.Eventually(kUp, Source("cuda"), Eq(1)));
}

TEST(XidFlood, EveryEventOfNvmlsIsCountedAndTheFaultAmongThemStands) {
  constexpr int kFlood = 11'000;
  FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  for (const FakeGpu& gpu : node.gpus())
    ASSERT_TRUE(Eventually([&] { return gpu.EventRegistrations() > 0; }));
  for (int i = 0; i < kFlood; ++i) {
    if (i == kFlood / 2) node.gpu(0).RaiseXid(119);
    node.gpu(1).RaiseXid(13);
  }
  EXPECT_TRUE(daemon.Eventually(kXidCount, node.gpu(1), Eq(kFlood)));
  EXPECT_TRUE(daemon.Eventually(kXidCount, node.gpu(0), Eq(1)));
  EXPECT_THAT(daemon.Run({"check"}).out, testing::StartsWith("unfit: GPU 0: xid 119"));
}

// GPU 1 never reports, so the roll call times out, and only then is the old board let go.
TEST(RollCall, ABoardThatIsSwappedWhileItTimesOutLeavesTheListWhole) {
  FakeNode node({.gpus = 3});
  ASSERT_TRUE(AllAreUp(Daemon(node), 3));
  const std::string old_uuid = node.gpu(0).uuid();
  node.gpu(0).SetText(&Readings::uuid, "GPU-new");
  node.gpu(1).Inject(kDeviceGetTemperature, Fault::Hang());
  DaemonOptions options = Impatient();
  options.wait_until_ready = false;
  const Daemon daemon(node, options);
  for (const int index : {0, 2}) {
    ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", node.gpu(index), Eq(1)));
  }
  node.gpu(0).Hang();
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", node.gpu(0), Eq(0)));
  for (FakeGpu& gpu : node.gpus()) gpu.Heal();
  EXPECT_TRUE(AllAreUp(daemon, 3));
  EXPECT_TRUE(daemon.EventuallyAbsent("gputally_gpu_up", {{"uuid", old_uuid}}));
}

}  // namespace
}  // namespace gputally
