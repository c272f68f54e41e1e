// The queue and placement, in simulated time.

#include <gmock/gmock.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "model/scheduler/scheduler.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using enum Decision::Kind;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class Queue : public testing::Test {
 protected:
  void SetUp() override {
    devices.Apply(DriverReport{.status = DriverStatus::kOk, .gpus = 2});
    Report(0);
    Report(1);
  }

  // Of a GPU with 100 bytes of memory.
  void Report(int index, std::vector<GpuProcess> processes = {}, double load = 0) {
    GpuReport report{.identity = {index, "GPU-" + std::to_string(index)}};
    double free = 100;
    for (const GpuProcess& process : processes) free -= *process.memory;
    report.readings[Reading::kMemoryTotal] = 100;
    report.readings[Reading::kMemoryFree] = free;
    report.readings[Reading::kUtilization] = load;
    report.readings[Reading::kProcesses] = processes.size();
    report.usage.processes = std::move(processes);
    scheduler.Follow(*devices.Apply(report, {now}).gpu);
  }

  static GpuProcess ChildOf(int parent, double memory) {
    return {.pid = 9000, .memory = memory, .identity = {.lineage = {{9000}, {parent}}}};
  }

  // The pid is the ticket too.
  void Apply(int pid, const JobRequest& job, bool wait = false, int parent = 0) {
    scheduler.Apply({static_cast<uint64_t>(pid), pid, 0, "all", job, wait}, now);
    scheduler.Identify(pid, {.owner = {.user = "ada"}, .lineage = {{pid}, {parent}}});
  }

  std::vector<std::pair<int, Decision::Kind>> Decide() {
    decisions = scheduler.Decide(devices, limits, now);
    std::vector<std::pair<int, Decision::Kind>> kinds;
    kinds.reserve(decisions.size());
    for (const Decision& each : decisions) kinds.emplace_back(each.application.pid, each.kind);
    return kinds;
  }

  std::vector<std::string> GpusOf(int pid) const {
    return scheduler.leases().active().at(pid).gpus;
  }
  Obstacle FirstObstacle() const { return decisions.at(0).placement.rejections.at(0).obstacle; }

  Time now{1h};
  Devices devices;
  Scheduler scheduler{{Pool::OfAllGpus("all")}};
  LeaseLimits limits;
  std::vector<Decision> decisions;
};

TEST_F(Queue, JobsOfOneRoundSpreadOverTheGpusLeastBusyFirst) {
  Report(0, {}, 0.9);
  for (const int pid : {1, 2, 3}) Apply(pid, {});
  Decide();
  EXPECT_THAT(GpusOf(1), ElementsAre("GPU-1"));
  EXPECT_THAT(GpusOf(2), ElementsAre("GPU-0"));
  EXPECT_THAT(GpusOf(3), ElementsAre("GPU-1"));
}

TEST_F(Queue, AJobIsToldOnceThatItWaitsAndIsNotOvertaken) {
  Apply(1, {.exclusive = true});
  Apply(2, {.gpus = 2}, true);
  Apply(3, {}, true);
  EXPECT_THAT(Decide(), ElementsAre(Pair(1, kGranted), Pair(2, kWaits), Pair(3, kWaits)));
  EXPECT_THAT(Decide(), IsEmpty());
  EXPECT_EQ(scheduler.queue().CountWaiting("all"), 2);
  scheduler.EndLease(1, now);
  EXPECT_THAT(Decide(), ElementsAre(Pair(2, kGranted), Pair(3, kGranted)));
}

TEST_F(Queue, NobodyPassesAJobThatIsNotYetIdentified) {
  scheduler.Apply({1, 1, 0, "all"}, now);
  Apply(2, {});
  EXPECT_THAT(Decide(), IsEmpty());
  scheduler.Withdraw(1);
  EXPECT_THAT(Decide(), ElementsAre(Pair(2, kGranted)));
}

TEST_F(Queue, PromisedMemoryCountsUntilItIsTakenAndNotTwice) {
  const std::vector<std::string> first = {"GPU-0"};
  Apply(1, {.memory = 60, .visible = first});
  Decide();
  for (const double taken : {0, 25, 60}) {
    Report(0, {ChildOf(1, taken)});
    Apply(2, {.memory = 41, .visible = first});
    ASSERT_THAT(Decide(), ElementsAre(Pair(2, kNoRoom)));
    EXPECT_EQ(decisions[0].placement.rejections[0].bytes, 40);
  }
}

TEST_F(Queue, AStepOfAJobIsNotKeptOutByThatJobButByItsProcesses) {
  Apply(1, {.gpus = 2, .memory = 100, .exclusive = true});
  Apply(2, {.exclusive = true}, true);
  Apply(3, {.memory = 100, .exclusive = true}, false, 1);
  EXPECT_THAT(Decide(), ElementsAre(Pair(1, kGranted), Pair(2, kWaits), Pair(3, kGranted)));
  Report(1, {ChildOf(1, 1)});
  Apply(4, {.exclusive = true}, false, 1);
  EXPECT_THAT(Decide(), ElementsAre(Pair(4, kNoRoom)));
}

TEST_F(Queue, AJobLooksAgainForAMomentWhereAnotherHasJustEnded) {
  const JobRequest job{.exclusive = true, .visible = {{"GPU-0"}}};
  Apply(1, job);
  Decide();
  Report(0, {ChildOf(1, 1)});
  scheduler.EndLease(1, now);
  Apply(2, job);
  EXPECT_THAT(Decide(), IsEmpty());
  EXPECT_TRUE(scheduler.queue().NeedsAnotherLook());
  now += JobQueue::kReadingLag;
  EXPECT_THAT(Decide(), ElementsAre(Pair(2, kNoRoom)));
  EXPECT_EQ(FirstObstacle(), Obstacle::kInUse);
}

TEST_F(Queue, AJobThatCanNeverFitIsRefusedUnlessAGpuHasYetToAnswer) {
  devices.Apply(DriverReport{.status = DriverStatus::kOk, .gpus = 3});
  Apply(1, {.memory = 101}, true);
  EXPECT_THAT(Decide(), ElementsAre(Pair(1, kWaits)));
  Report(2);
  EXPECT_THAT(Decide(), ElementsAre(Pair(1, kNoRoom)));
  EXPECT_EQ(FirstObstacle(), Obstacle::kTooSmall);
}

TEST_F(Queue, AKeptPlaceHoldsUpLaterJobsUntilItIsTakenOrDropped) {
  scheduler.KeepPlace({1});
  scheduler.KeepPlace({2});
  Apply(3, {});
  Apply(1, {.gpus = 3}, true);
  EXPECT_THAT(Decide(), ElementsAre(Pair(1, kWaits)));
  EXPECT_THAT(scheduler.queue().Places(), ElementsAre(ProcessId{1}, ProcessId{2}));
  scheduler.DropKeptPlaces();
  EXPECT_THAT(Decide(), ElementsAre(Pair(3, kGranted)));
}

TEST_F(Queue, LeasesAreLimitedForEachUser) {
  limits.of_a_user = 1;
  Apply(1, {});
  Apply(2, {});
  EXPECT_THAT(Decide(), ElementsAre(Pair(1, kGranted), Pair(2, kOverLimit)));
  scheduler.EndLease(1, now);
  Apply(2, {});
  EXPECT_THAT(Decide(), ElementsAre(Pair(2, kGranted)));
}

}  // namespace
}  // namespace gputally
