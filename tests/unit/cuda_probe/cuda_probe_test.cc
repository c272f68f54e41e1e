#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "sources/cuda/probe_output.h"
#include "support/process.h"

namespace gputally {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;
using enum CudaProperty;

std::string OutputWith(const std::string& fault) {
  const Outcome outcome = RunCommand(
      {.args = {PROBE}, .env = {"LD_LIBRARY_PATH=" FAKE_CUDA, "FAKE_CUDA_FAULTS=" + fault}});
  EXPECT_EQ(outcome.status, 0) << outcome;
  return outcome.out;
}

CudaReport Probe(const std::string& fault) { return ParseProbeOutput(OutputWith(fault)); }

CudaReport Parse(const std::string& body) {
  return ParseProbeOutput("gputally-cuda-probe 1\n" + body + "end\n");
}

auto IsRefusedWith(const std::string& text) {
  return ThrowsMessage<std::runtime_error>(HasSubstr(text));
}

TEST(CudaProbe, ReportsEveryPropertyInBaseUnits) {
  constexpr std::pair<CudaProperty, double> kExpected[] = {{kMajor, 9},
                                                           {kMinor, 4},
                                                           {kGlobalMemory, 85017493504},
                                                           {kSharedMemoryPerBlock, 49152},
                                                           {kRegistersPerBlock, 65536},
                                                           {kWarpSize, 32},
                                                           {kMemoryPitch, 2147483646},
                                                           {kMaxThreadsPerBlock, 1024},
                                                           {kMaxBlockX, 1023},
                                                           {kMaxBlockY, 1022},
                                                           {kMaxBlockZ, 64},
                                                           {kMaxGridX, 2147483647},
                                                           {kMaxGridY, 65535},
                                                           {kMaxGridZ, 65534},
                                                           {kClock, 1.98e9},
                                                           {kConstantMemory, 32768},
                                                           {kTextureAlignment, 512},
                                                           {kCopyOverlap, 1},
                                                           {kMultiprocessors, 132},
                                                           {kKernelTimeout, 0},
                                                           {kUnifiedAddressing, 2},
                                                           {kL2Cache, 52428800},
                                                           {kMemoryClock, 2.619e9},
                                                           {kMemoryBusWidth, 640},
                                                           {kMaxThreadsPerMultiprocessor, 2048}};
  static_assert(std::size(kExpected) == Values<CudaProperty>::kSize);

  const CudaReport report = Probe("none");
  EXPECT_EQ(report.error, "");
  ASSERT_THAT(report.devices, SizeIs(2));
  EXPECT_EQ(report.devices[0].name, "Stand-in GPU");
  for (const auto& [property, value] : kExpected) {
    EXPECT_EQ(report.devices[0].properties[property], value) << static_cast<int>(property);
  }
}

TEST(CudaProbe, KeepsEachGpusPropertiesWithItsUuid) {
  const CudaReport report = Probe("none");
  ASSERT_THAT(report.devices, SizeIs(2));
  EXPECT_EQ(report.devices[0].uuid, "GPU-00112233-4455-6677-8899-aabbccddeeff");
  EXPECT_EQ(report.devices[1].uuid, "GPU-01112233-4455-6677-8899-aabbccddeeff");
  EXPECT_EQ(report.devices[1].properties[kMultiprocessors], 133);
  EXPECT_EQ(report.devices[1].properties[kClock], 1980001000);
}

TEST(CudaProbe, NamesTheErrorWhenCudaFails) {
  const CudaReport report = Probe("not_ready");
  EXPECT_EQ(report.error, "cudaErrorSystemNotReady");
  EXPECT_THAT(report.devices, IsEmpty());
}

TEST(CudaProbe, AfterAnErrorItNamesWhatMayStopOnlyItself) {
  EXPECT_EQ(Probe("none").obstacle, "");
  EXPECT_FALSE(Probe("none").filtered);
  const CudaReport report = Probe("first:lost");
  EXPECT_EQ(report.filtered, prctl(PR_GET_SECCOMP) != 0);
  if (access("/dev/nvidia-uvm", R_OK | W_OK) == 0) GTEST_SKIP() << "this machine has the device";
  EXPECT_THAT(report.obstacle, StartsWith("cannot open /dev/nvidia-uvm: "));
}

TEST(CudaProbe, OneLostGpuDoesNotHideTheNext) {
  const CudaReport report = Probe("first:lost");
  EXPECT_EQ(report.error, "cudaErrorUnknown");
  ASSERT_THAT(report.devices, SizeIs(1));
  EXPECT_THAT(report.devices[0].uuid, StartsWith("GPU-01"));
}

TEST(CudaProbe, AnUnsupportedAttributeIsOnlyAbsent) {
  const CudaReport report = Probe("no_clock");
  EXPECT_EQ(report.error, "");
  ASSERT_THAT(report.devices, SizeIs(2));
  EXPECT_EQ(report.devices[0].properties[kClock], std::nullopt);
  EXPECT_EQ(report.devices[0].properties[kMemoryClock], 2.619e9);
}

TEST(CudaProbe, AnUnterminatedNameWithNewlinesStaysAName) {
  const CudaReport report = Probe("hostile_name");
  EXPECT_EQ(report.error, "");
  ASSERT_THAT(report.devices, SizeIs(2));
  EXPECT_THAT(report.devices[1].name, AllOf(StartsWith("a error forged end x"), SizeIs(256)));
}

TEST(CudaProbe, NamesTheErrorWhenTheMachineHasNoDriverOrShowsItNoGpu) {
  const CudaReport report =
      ParseProbeOutput(RunCommand({.args = {PROBE}, .env = {"CUDA_VISIBLE_DEVICES=-1"}}).out);
  EXPECT_THAT(report.error, testing::AnyOf("cudaErrorInsufficientDriver", "cudaErrorNoDevice"));
  EXPECT_THAT(report.devices, IsEmpty());
}

TEST(ProbeOutput, IsRefusedWhereverItIsCutOff) {
  const std::string whole = OutputWith("none");
  ASSERT_THAT(ParseProbeOutput(whole).devices, SizeIs(2));
  for (size_t size = 0; size + 1 < whole.size(); ++size) {
    EXPECT_THROW(ParseProbeOutput(whole.substr(0, size)), std::runtime_error) << size;
  }
}

TEST(ProbeOutput, ARefusalQuotesTheLine) {
  EXPECT_THAT([] { ParseProbeOutput("\x1b[2J\nend\n"); }, IsRefusedWith("\\x1b[2J"));
  EXPECT_THAT([] { ParseProbeOutput("gputally-cuda-probe 2\nend\n"); }, IsRefusedWith("probe 2"));
  EXPECT_THAT([] { Parse("warpSize 32\n"); }, IsRefusedWith("no device: \"warpSize 32\""));
  EXPECT_THAT([] { Parse("device 0\n"); }, IsRefusedWith("without a UUID"));
  EXPECT_THAT([] { Parse("error\n"); }, IsRefusedWith("without a name"));
  EXPECT_THAT([] { Parse("device GPU-1\nwarpSize nan\n"); }, IsRefusedWith("warpSize nan"));
}

TEST(ProbeOutput, UnknownKeysAndNegativeValuesAreLeftOut) {
  const CudaReport report = Parse("device GPU-1\nnewField a b\nclockRate -1\nwarpSize 32\n");
  ASSERT_THAT(report.devices, SizeIs(1));
  EXPECT_EQ(report.devices[0].properties[kClock], std::nullopt);
  EXPECT_EQ(report.devices[0].properties[kWarpSize], 32);
}

}  // namespace
}  // namespace gputally
