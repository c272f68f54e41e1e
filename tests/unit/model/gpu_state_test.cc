#include "model/gpu_state.h"

#include <gtest/gtest.h>

#include "unit/model/simulated_gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using enum Reading;
using Load = std::map<Reading, double>;

const Owner kAda{.user = "ada"};
const Owner kBob{.user = "bob"};

Load Measured(double tensor, double fp32, double dram, double pcie = 0.7e6) {
  return {{kGraphicsActive, 0.99}, {kSmActive, 0.18},   {kTensorActive, tensor},
          {kFp32Active, fp32},     {kDramActive, dram}, {kPcieReceived, pcie}};
}

struct GpuStates : testing::Test {
  std::optional<GpuState> State() const { return StateOf(node, gpu.gpu()); }

  Node node{{.devices = {.graces = {.stall = 6s}},
             .owners = LedgerOptions{.labels = {"user", "slurm_job"}, .max_series = 10}}};
  SimulatedGpu gpu{node, 0};
};

TEST_F(GpuStates, FollowWhoHoldsTheGpuAndWhatItDoes) {
  gpu.Run(1, 0);
  EXPECT_EQ(State(), GpuState::kFree);
  MapJobs(node, {MappedJob(0, "7")});
  EXPECT_EQ(State(), GpuState::kHeldIdle);
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Run(1, 0.5);
  EXPECT_EQ(State(), GpuState::kWorking);
  gpu.Run(1, 0);
  EXPECT_EQ(State(), GpuState::kHeldIdle);
  gpu.readings[kEncoderUtilization] = 0.3;
  gpu.Run(1, 0);
  EXPECT_EQ(State(), GpuState::kWorking);
  gpu.GoDown();
  EXPECT_EQ(State(), std::nullopt);
  node.ChangeDevices([&](Devices& devices) { devices.Drain(0, "fan", At(gpu.now())); });
  EXPECT_EQ(State(), GpuState::kUnfit);
}

TEST_F(GpuStates, AnIdleGpuWhoseProcessesAreUnknownIsNotFree) {
  gpu.listed = false;
  gpu.Run(2, 0);
  EXPECT_EQ(State(), std::nullopt);
}

TEST_F(GpuStates, AStallCountsFromItsStartOnceItHasLasted) {
  gpu.Host({ProcessOf(1, kAda)});
  gpu.gpm = Measured(0, 0, 0);
  gpu.Run(5, 1);
  EXPECT_EQ(State(), GpuState::kWorking);
  EXPECT_EQ(gpu.gpu().stall.total(), 0);
  gpu.Run(5, 1);
  EXPECT_EQ(State(), GpuState::kStalled);
  EXPECT_EQ(gpu.gpu().stall.total(), 10);

  // Waits between steps of work never add up to a stall.
  for (int step = 0; step < 3; ++step) {
    gpu.gpm = Measured(0.28, 0.03, 0.41);
    gpu.Run(1, 1);
    gpu.gpm = Measured(0, 0, 0);
    gpu.Run(5, 1);
  }
  EXPECT_EQ(State(), GpuState::kWorking);
  EXPECT_EQ(gpu.gpu().stall.total(), 10);
}

TEST_F(GpuStates, SmallWorkAndMovingDataAreNoStall) {
  gpu.Host({ProcessOf(1, kAda)});
  for (const Load& load : {Measured(0.0001, 0.0125, 0), Measured(0.31, 0.04, 0),
                           Measured(0, 0, 0.41), Measured(0, 0, 0, 1e9)}) {
    gpu.gpm = load;
    gpu.Run(10, 1);
    EXPECT_EQ(State(), GpuState::kWorking);
  }
  gpu.gpm = Measured(0, 0, 0);
  gpu.readings[kNvLinkReceived] = 0;
  for (int second = 0; second < 10; ++second) {
    gpu.readings[kNvLinkTransmitted] = 1e8 * second;
    gpu.Run(1, 1);
  }
  EXPECT_EQ(gpu.gpu().stall.total(), 0);
}

TEST_F(GpuStates, WithoutGpmNothingIsCalledStalled) {
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Run(20, 1);
  EXPECT_EQ(State(), GpuState::kWorking);
  EXPECT_EQ(gpu.gpu().stall.total(), std::nullopt);
}

TEST_F(GpuStates, AnIdleOwnerWithMuchMemoryIsFlaggedWhileAnotherWorks) {
  const auto flagged = [&](const Owner& owner) {
    return IdleMemoryOf(node, gpu.gpu(), gpu.accounts().at({.owner = owner}));
  };
  gpu.readings[kMemoryTotal] = 4000;
  gpu.Host({ProcessOf(1, kAda), ProcessOf(2, kBob)});
  gpu.activity = {{1, 0}, {2, 0.9}};
  gpu.Run(5, 0.9);
  EXPECT_EQ(flagged(kAda), 0);
  gpu.Run(1, 0.9);
  EXPECT_EQ(flagged(kAda), 1000);
  EXPECT_EQ(flagged(kBob), 0);
  gpu.readings[kMemoryTotal] = 40'000;
  gpu.Run(1, 0.9);
  EXPECT_EQ(flagged(kAda), 0);
}

}  // namespace
}  // namespace gputally
