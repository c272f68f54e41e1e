// The end-to-end tests are only as good as the fake's likeness to the real driver.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "base/file.h"
#include "fake_nvml/fake_node.h"
#include "support/eventually.h"

namespace gputally::nvml {
namespace {

using std::chrono_literals::operator""ms;

// The library's functions, by their names without the prefix.
struct Api {
  explicit Api(const FakeNode& node) : library(dlopen(node.library().c_str(), RTLD_NOW)) {}

  Device Start(unsigned index = 0) const {
    Device device = nullptr;
    EXPECT_EQ(Init_v2(), kSuccess);
    EXPECT_EQ(DeviceGetHandleByIndex_v2(index, &device), kSuccess);
    return device;
  }

  void* library;
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define MEMBER(name, parameters) \
  Return(*name) parameters = reinterpret_cast<Return(*) parameters>(dlsym(library, "nvml" #name));
  // NOLINTEND(bugprone-macro-parentheses)
  GPUTALLY_NVML_FUNCTIONS(MEMBER)
};

TEST(FakeNvml, ExportsEveryFunctionButTheMissingOnes) {
  FakeNode node;
  node.InstallLibrary({Function::kDeviceGetMemoryInfo});
  const Api api(node);
  for (const std::string symbol : fake::kSymbols) {
    EXPECT_EQ(dlsym(api.library, symbol.c_str()) == nullptr, symbol == "nvmlDeviceGetMemoryInfo")
        << symbol;
  }
}

TEST(FakeNvml, SamplesLieOnAGridAndAddUpToTheTrueBusyTime) {
  FakeNode node;
  const Api api(node);
  Device device = api.Start();
  node.gpu(0).SetPulse(10ms, 40ms);
  ASSERT_TRUE(Eventually([&] { return node.gpu(0).TrueBusySeconds() > 0.1; }));
  node.gpu(0).SetBusy(0);
  const auto stopped = static_cast<uint64_t>(fake::Now());

  Sample samples[100];
  unsigned type = 0;
  unsigned count = 0;
  const auto read = [&](uint64_t last_seen) {
    count = std::size(samples);
    return api.DeviceGetSamples(device, kGpuUtilizationSamples, last_seen, &type, &count, samples);
  };
  ASSERT_TRUE(Eventually([&] { return read(stopped) == kSuccess; }));
  EXPECT_GT(samples[0].timestamp, stopped);
  ASSERT_EQ(read(0), kSuccess);
  ASSERT_EQ(count, 71);
  double busy = 0;
  for (unsigned i = 0; i < count; ++i) {
    EXPECT_EQ(samples[i].timestamp, samples[0].timestamp + i * 200'000ULL);
    busy += samples[i].value.as_unsigned * 0.002;
  }
  EXPECT_NEAR(busy, node.gpu(0).TrueBusySeconds(), 0.005);
  EXPECT_EQ(read(stopped + 3'600'000'000), kNotFound);
}

TEST(FakeNvml, AProcessListAsksForRoom) {
  FakeNode node;
  for (int pid = 1; pid <= 1500; ++pid) node.gpu(0).AddProcess({.pid = pid});
  const Api api(node);
  Device device = api.Start();
  unsigned count = 0;
  ASSERT_EQ(api.DeviceGetComputeRunningProcesses_v3(device, &count, nullptr), kInsufficientSize);
  ASSERT_EQ(count, 1500);
  std::vector<ProcessInfo> processes(count);
  ASSERT_EQ(api.DeviceGetComputeRunningProcesses_v3(device, &count, processes.data()), kSuccess);
  EXPECT_EQ(processes.back().pid, 1500);
}

TEST(FakeNvml, GpmGivesTheRateBetweenTwoSamples) {
  FakeNode node;
  node.gpu(0).SetActivity(kGpmTensor, 40);
  const Api api(node);
  Device device = api.Start();
  GpmMetrics metrics{.version = kGpmVersion, .count = 1, .metrics = {{.id = kGpmTensor}}};
  for (GpmSample* sample : {&metrics.earlier, &metrics.later}) {
    ASSERT_EQ(api.GpmSampleAlloc(sample), kSuccess);
    ASSERT_EQ(api.GpmSampleGet(device, *sample), kSuccess);
  }
  ASSERT_TRUE(Eventually([&] {
    return api.GpmSampleGet(device, metrics.later) == kSuccess &&
           api.GpmMetricsGet(&metrics) == kSuccess;
  }));
  EXPECT_NEAR(metrics.metrics[0].value, 40, 1e-3);
  api.GpmSampleFree(metrics.earlier);
  api.GpmSampleFree(metrics.later);
}

TEST(FakeNvml, AFaultStrikesOnlyItsFunctionAndGpu) {
  FakeNode node({.gpus = 2});
  const Api api(node);
  Device first = api.Start(0);
  Device second = api.Start(1);
  node.gpu(1).Inject(Function::kDeviceGetFanSpeed, Fault::Error(kNoPermission).Once());
  unsigned value = 0;
  EXPECT_EQ(api.DeviceGetFanSpeed(first, &value), kSuccess);
  EXPECT_EQ(api.DeviceGetPowerUsage(second, &value), kSuccess);
  EXPECT_EQ(api.DeviceGetFanSpeed(second, &value), kNoPermission);
  EXPECT_EQ(api.DeviceGetFanSpeed(second, &value), kSuccess);
  EXPECT_EQ(node.Calls(Function::kDeviceGetFanSpeed), 3);
  node.ReloadDriver();
  EXPECT_EQ(api.DeviceGetFanSpeed(first, &value), kUninitialized);
}

TEST(FakeNvml, EventsReachThoseWhoRegisteredBefore) {
  FakeNode node;
  const Api api(node);
  Device device = api.Start();
  EventSet set = nullptr;
  ASSERT_EQ(api.EventSetCreate(&set), kSuccess);
  node.gpu(0).RaiseXid(13);
  ASSERT_EQ(api.DeviceRegisterEvents(device, kEventXid, set), kSuccess);
  node.gpu(0).RaiseXid(79);
  EventData event{};
  ASSERT_EQ(api.EventSetWait_v2(set, &event, 0), kSuccess);
  EXPECT_EQ(event.data, 79);
  EXPECT_EQ(event.device, device);
  EXPECT_EQ(api.EventSetWait_v2(set, &event, 1), kTimeout);
}

TEST(FakeNvml, ARebootStartsTheKernelAndTheDriverAfresh) {
  FakeNode node;
  const Api api(node);
  Device device = api.Start();
  const auto boot_id = [&] { return ReadFile(node.files() / "proc/sys/kernel/random/boot_id"); };
  const std::string first_boot = boot_id().value();
  node.LogXid(node.gpu(0), 79, "a");
  node.LogKernel("b\nc", 12);
  EXPECT_THAT(ReadFile(node.kernel_log()).value(),
              testing::MatchesRegex("4,1,[0-9]+,-;NVRM: Xid \\(PCI:0000:1a:00\\): 79, a\n"
                                    "12,2,[0-9]+,-;b\\\\x0ac\n"));
  node.Reboot();
  EXPECT_NE(boot_id(), first_boot);
  EXPECT_EQ(ReadFile(node.kernel_log()), "");
  unsigned long long millijoules = 0;
  EXPECT_EQ(api.DeviceGetTotalEnergyConsumption(device, &millijoules), kUninitialized);
  ASSERT_EQ(api.DeviceGetTotalEnergyConsumption(api.Start(), &millijoules), kSuccess);
  EXPECT_LT(millijoules, Readings().energy_offset_millijoules);
}

}  // namespace
}  // namespace gputally::nvml
