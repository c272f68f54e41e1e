#include "model/assessment.h"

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

struct Assessments : testing::Test {
  std::string_view State() const { return Assess(node, gpu.gpu()).metric_state; }
  DisplayState Display() const { return Assess(node, gpu.gpu()).display; }

  Node node{{.devices = {.graces = {.stall = 6s}},
             .owners = LedgerOptions{.labels = {"user", "slurm_job"}, .max_series = 10}}};
  SimulatedGpu gpu{node, 0};
};

TEST_F(Assessments, FollowWhoHoldsTheGpuAndWhatItDoes) {
  gpu.Run(1, 0);
  EXPECT_EQ(State(), "free");
  EXPECT_EQ(Display(), DisplayState::kFree);
  MapJobs(node, {MappedJob(0, "7")});
  gpu.Run(2, 0);
  EXPECT_EQ(State(), "held_idle");
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Run(1, 0.5);
  EXPECT_EQ(State(), "working");
  gpu.Run(5, 0);
  EXPECT_EQ(State(), "working");
  EXPECT_EQ(Display(), DisplayState::kInUse);
  gpu.Run(65, 0);
  EXPECT_EQ(State(), "held_idle");
  EXPECT_EQ(Display(), DisplayState::kHeldIdle);
  gpu.readings[kEncoderUtilization] = 0.3;
  gpu.Run(1, 0);
  EXPECT_EQ(State(), "working");
  gpu.GoDown();
  EXPECT_EQ(State(), "");
  node.ChangeDevices([&](Devices& devices) { devices.Drain(0, "fan", At(gpu.now())); });
  EXPECT_EQ(State(), "unfit");
}

TEST_F(Assessments, AFreeGpuThatAdmitsNoProcessShowsWhy) {
  gpu.readings[kComputeMode] = kComputeModeProhibited;
  gpu.Run(1, 0);
  EXPECT_EQ(State(), "free");
  EXPECT_EQ(Display(), DisplayState::kProhibited);
}

TEST_F(Assessments, AnIdleGpuWhoseProcessesAreUnknownIsNotFree) {
  gpu.listed = false;
  gpu.Run(2, 0);
  EXPECT_EQ(State(), "");
}

TEST_F(Assessments, AStallCountsFromItsStartOnceItHasLasted) {
  gpu.Host({ProcessOf(1, kAda)});
  gpu.gpm = Measured(0, 0, 0);
  gpu.Run(5, 1);
  EXPECT_EQ(State(), "working");
  EXPECT_EQ(gpu.gpu().stall.total(), 0);
  gpu.Run(5, 1);
  EXPECT_EQ(State(), "stalled");
  EXPECT_EQ(gpu.gpu().stall.total(), 10);

  // Waits between steps of work never add up to a stall.
  for (int step = 0; step < 3; ++step) {
    gpu.gpm = Measured(0.28, 0.03, 0.41);
    gpu.Run(1, 1);
    gpu.gpm = Measured(0, 0, 0);
    gpu.Run(5, 1);
  }
  EXPECT_EQ(State(), "working");
  EXPECT_EQ(gpu.gpu().stall.total(), 10);
}

TEST_F(Assessments, SmallWorkAndMovingDataAreNoStall) {
  gpu.Host({ProcessOf(1, kAda)});
  for (const Load& load : {Measured(0.0001, 0.0125, 0), Measured(0.31, 0.04, 0),
                           Measured(0, 0, 0.41), Measured(0, 0, 0, 1e9)}) {
    gpu.gpm = load;
    gpu.Run(10, 1);
    EXPECT_EQ(State(), "working");
  }
  gpu.gpm = Measured(0, 0, 0);
  gpu.readings[kNvLinkReceived] = 0;
  for (int second = 0; second < 10; ++second) {
    gpu.readings[kNvLinkTransmitted] = 1e8 * second;
    gpu.Run(1, 1);
  }
  EXPECT_EQ(gpu.gpu().stall.total(), 0);
}

TEST_F(Assessments, WithoutGpmNothingIsCalledStalled) {
  gpu.Host({ProcessOf(1, kAda)});
  gpu.Run(20, 1);
  EXPECT_EQ(State(), "working");
  EXPECT_EQ(gpu.gpu().stall.total(), std::nullopt);
}

TEST_F(Assessments, AnIdleOwnerWithMuchMemoryIsFlaggedWhileAnotherWorks) {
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
