#include "supervisor/probe_keeper.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "support/temp_dir.h"
#include "support/test_loop.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr char kWorks[] = "device GPU-0\n";
constexpr char kFails[] = "error cudaErrorUnknown\n";
constexpr char kFailsUnderFilter[] = "error cudaErrorUnknown\nfiltered\n";

struct CudaProbing : testing::Test {
  void Start(const std::string& lines) {
    Answer(lines);
    Settings settings;
    settings.path.cuda_probe = dir.Write("probe", "#!/bin/sh\nexec cat " + dir / "answer" + "\n");
    chmod(settings.path.cuda_probe.c_str(), 0755);
    keeper.emplace(loop, node, settings, [] {});
    Finish();
  }
  void Answer(const std::string& lines) {
    dir.Write("answer", "gputally-cuda-probe 1\n" + lines + "end\n");
  }
  void Finish() {
    ASSERT_TRUE(loop.Until([&] { return !keeper->has_child(); }));
  }

  // Whether the GPU's report after that time makes the probe run.
  bool RunsAfter(Duration time) {
    loop.Advance(time);
    keeper->Consider(*node.Apply(GpuReport{.identity = {.uuid = "GPU-0"}}, loop.moment()));
    const bool runs = keeper->awaited();
    Finish();
    return runs;
  }
  const CudaReport& cuda() const { return node.devices().cuda().value(); }

  TempDir dir;
  TestLoop loop;
  Node node{NodeOptions()};
  std::optional<ProbeKeeper> keeper;
};

TEST_F(CudaProbing, CudaThatBreaksLaterIsFoundWithinHalfAnHourAndSoIsItsRecovery) {
  Start(kWorks);
  Answer(kFails);
  EXPECT_FALSE(RunsAfter(29min));
  EXPECT_TRUE(RunsAfter(1min));
  EXPECT_EQ(cuda().error, "cudaErrorUnknown");
  EXPECT_EQ(cuda().obstacle, "");
  for (int tries = 0; tries < 12; ++tries) EXPECT_TRUE(RunsAfter(10min));
  Answer(kWorks);
  EXPECT_TRUE(RunsAfter(10min));
  EXPECT_EQ(cuda().error, "");
  EXPECT_FALSE(RunsAfter(10min));
}

TEST_F(CudaProbing, AFilterMayBeTheCauseOnlyUntilCudaHasStartedUnderIt) {
  Start(kFailsUnderFilter);
  EXPECT_THAT(cuda().obstacle, testing::HasSubstr("filtered"));
  Answer(kWorks);
  ASSERT_TRUE(RunsAfter(1min));
  Answer(kFailsUnderFilter);
  ASSERT_TRUE(RunsAfter(30min));
  EXPECT_EQ(cuda().obstacle, "");
}

TEST_F(CudaProbing, ADeviceFileThatCannotBeOpenedMayAlwaysBeTheCause) {
  Start(kWorks);
  Answer(std::string(kFails) + "obstacle cannot open /dev/nvidia-uvm: Operation not permitted\n");
  ASSERT_TRUE(RunsAfter(30min));
  EXPECT_EQ(cuda().obstacle, "cannot open /dev/nvidia-uvm: Operation not permitted");
}

TEST_F(CudaProbing, AProbeThatFailsDoesNotEndTheError) {
  Start(kFails);
  dir.Write("answer", "");
  ASSERT_TRUE(RunsAfter(1min));
  EXPECT_EQ(cuda().error, "cudaErrorUnknown");
}

}  // namespace
}  // namespace gputally
