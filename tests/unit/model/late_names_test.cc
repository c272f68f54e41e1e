#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "simulated_gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

GpuProcess Named(int pid, std::string user, uint64_t start_time = 5) {
  return {.pid = pid,
          .identity = {.owner = {.user = std::move(user)}, .lineage = {{pid, start_time}, {1, 1}}}};
}

GpuProcess Provisional(GpuProcess process) {
  process.identity.provisional = true;
  return process;
}

struct LateName : testing::Test {
  // Has the processes on the GPU for that long. Returns the series, such as "ada 3" for three held
  // seconds.
  std::vector<std::string> Run(int seconds, std::vector<GpuProcess> processes) {
    gpu.Host(std::move(processes));
    gpu.Run(seconds, 0);
    std::vector<std::string> series;
    for (const auto& [tenant, account] : gpu.accounts())
      series.push_back(fmt::format("{} {:g}", tenant.owner.user, account.total.held));
    return series;
  }

  Node node = NodeWithOwners({.retain = 1h, .max_series = 100});
  SimulatedGpu gpu{node, 0};
};

TEST_F(LateName, IsGivenToAllThatWasHeldBackWhileTheOthersGoOn) {
  EXPECT_THAT(Run(1, {Named(7, "bob")}), ElementsAre("bob 1"));
  EXPECT_THAT(Run(2, {Named(7, "bob"), Provisional({.pid = 8})}), ElementsAre("bob 2"));
  EXPECT_THAT(Run(2, {Named(7, "bob"), Provisional(Named(8, "1000"))}), ElementsAre("bob 3"));
  EXPECT_THAT(Run(1, {Named(8, "ada")}), ElementsAre("ada 3", "bob 3"));
}

TEST_F(LateName, IsWaitedForOnceAndNotForEver) {
  const GpuProcess process = Provisional(Named(8, "1000"));
  EXPECT_THAT(Run(9, {process}), IsEmpty());
  EXPECT_THAT(Run(2, {process}), ElementsAre("1000 11"));
  EXPECT_THAT(Run(49, {process}), ElementsAre("1000 60"));
  EXPECT_THAT(Run(1, {Named(8, "ada")}), ElementsAre("ada 61"));
}

TEST_F(LateName, JoinsTheJobThatTheUserAlreadyHas) {
  Run(2, {Named(7, "ada"), Provisional({.pid = 8})});
  EXPECT_THAT(Run(2, {Named(7, "ada"), Named(8, "ada")}), ElementsAre("ada 4"));
}

TEST_F(LateName, IsRememberedWhenANewDriverChildHasToAskAgain) {
  Run(1, {Named(8, "ada")});
  Run(100, {});
  EXPECT_THAT(Run(1, {Provisional(Named(8, "1000"))}), ElementsAre("ada 2"));
}

TEST_F(LateName, IsNotTakenFromThePidsLastProcess) {
  Run(1, {Named(8, "ada")});
  EXPECT_THAT(Run(1, {Provisional(Named(8, "1001", 6))}), ElementsAre("ada 1"));
  node.accounting().Flush();
  EXPECT_EQ(gpu.Of({.user = "1001"}).held, 1);
}

TEST_F(LateName, ThatNeverCameIsThatOfTheLeaseAbove) {
  node.scheduler().RestoreLease(
      {.process = {1, 1}, .owner = {.user = "ada"}, .gpus = {gpu.uuid()}, .start = gpu.now()},
      gpu.now());
  Run(2, {Named(8, "unknown"), {.pid = 9}});
  EXPECT_EQ(gpu.Of({.user = "ada"}).processes, 1);
  EXPECT_EQ(gpu.Of(Owner::Unknown()).processes, 1);
}

}  // namespace
}  // namespace gputally
