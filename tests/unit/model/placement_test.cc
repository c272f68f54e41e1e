// Which GPU a job gets, given who is on each.

#include "model/scheduler/placement.h"

#include <gmock/gmock.h>

#include <array>
#include <chrono>

namespace gputally {
namespace {

using namespace std::chrono_literals;
using enum Obstacle;
using testing::ElementsAre;
using testing::IsEmpty;

Owner InJob(const char* job) { return {.user = "ada", .slurm_job = job}; }

GpuProcess ProcessOf(Owner owner, int parent = 0) {
  return {.pid = 9000, .identity = {std::move(owner), {{9000}, {parent}}}};
}

GpuProcess Stranger() { return ProcessOf({.user = "bob"}); }
GpuProcess Desktop() { return {.pid = 9001, .background = true}; }

class Placing : public testing::Test {
 protected:
  void SetUp() override {
    for (const int index : {0, 1}) {
      gpus[index].number = index;
      Report(index, {});
    }
  }

  // Of a whole minute, so that earlier load is forgotten.
  void Report(int index, std::vector<GpuProcess> processes, double load = 0,
              GpuReport report = {}) {
    now += 61s;
    report.readings[Reading::kObserved] = 60;
    report.readings[Reading::kBusy] = 60 * load;
    report.readings[Reading::kUtilization] = load;
    report.readings[Reading::kProcesses] = processes.size();
    report.usage.processes = std::move(processes);
    gpus[index].Update(report, now);
  }

  // The suitable GPUs, best first.
  std::vector<int> Order(const JobRequest& job = {}, const Owner& caller = {.user = "eve"}) {
    Candidate first{&gpus.at(0), {gpus[0], leases[0], given[0], now}, awaited};
    Candidate second{&gpus.at(1), {gpus[1], leases[1], given[1], now}, awaited};
    placement = Place({&first, &second}, job, caller, host);
    std::vector<int> numbers;
    numbers.reserve(placement.suitable.size());
    for (const Gpu* gpu : placement.suitable) numbers.push_back(gpu->number);
    return numbers;
  }
  const Rejection& Refusal() const { return placement.rejections.at(0); }

  Time now{1h};
  std::array<Gpu, 2> gpus;
  std::array<std::vector<Allocation>, 2> leases;
  std::array<std::vector<Allocation>, 2> given;
  HostMemory host;
  bool awaited = false;
  Placement placement;
};

TEST_F(Placing, AGpuThatWasGivenAwayIsLastAndNeverExclusive) {
  Report(1, {Stranger()}, 1);
  for (const Owner& holder : {InJob("501"), Owner{.k8s_namespace = "nlp", .pod = "chat-0"}}) {
    given[0] = {{.owner = holder}};
    EXPECT_THAT(Order(), ElementsAre(1, 0));
    EXPECT_THAT(Order({.exclusive = true}, InJob("502")), IsEmpty());
    EXPECT_EQ(Refusal().obstacle, kGivenAway);
    EXPECT_EQ(Refusal().holder, holder);
  }
}

TEST_F(Placing, ACallerInsideTheJobStaysOnItsGpuAndNeedNotQueue) {
  given[1] = {{.owner = InJob("501")}, {.owner = InJob("501"), .sluid = "s5K1KKYAYG5D00"}};
  for (const char* id : {"501", "s5K1KKYAYG5D00"}) {
    EXPECT_THAT(Order({.exclusive = true}, InJob(id)), ElementsAre(1, 0));
  }
  awaited = true;
  EXPECT_THAT(Order({}, InJob("501")), ElementsAre(1));
}

TEST_F(Placing, ACallerInsideTheJobIsKeptOutByItsOtherStepsAndByOtherJobs) {
  const JobRequest alone{.exclusive = true};
  given[0] = {{.owner = InJob("501")}};
  leases[0] = {{.owner = InJob("501"), .process = {7}}};
  EXPECT_THAT(Order(alone, InJob("501")), ElementsAre(1));
  EXPECT_THAT(Order({.exclusive = true, .lineage = {{8}, {7}}}, InJob("501")), ElementsAre(0, 1));

  leases[0].clear();
  Report(0, {ProcessOf(InJob("501"))});
  EXPECT_THAT(Order(alone, InJob("501")), ElementsAre(1));
  EXPECT_EQ(Refusal().obstacle, kInUse);

  Report(0, {});
  given[0].push_back({.owner = InJob("502")});
  EXPECT_THAT(Order(alone, InJob("501")), ElementsAre(1));
  EXPECT_EQ(Refusal().holder.slurm_job, "502");
}

TEST_F(Placing, AJobItsLeasesAndItsProcessesCountOnce) {
  Report(0, {ProcessOf(InJob("501")), ProcessOf(InJob("501"), 7), Stranger()});
  const Occupancy occupancy(gpus[0], {{.owner = InJob("501"), .process = {7}}},
                            {{.owner = InJob("501")}, {.owner = InJob("501")}}, now);
  EXPECT_EQ(occupancy.SeenBy({}, {}).users, 2);
}

TEST_F(Placing, LoadCountsBeforeIdleProcessesAndAfterLeasesThatHaveNotBegun) {
  Report(0, {Stranger()}, 0.95);
  Report(1, {Stranger(), Stranger()});
  EXPECT_THAT(Order(), ElementsAre(1, 0));
  leases[1] = {{.process = {7}}};
  EXPECT_THAT(Order(), ElementsAre(0, 1));
  Report(1, {Stranger(), Stranger(), ProcessOf({}, 7)}, 0.3);
  EXPECT_THAT(Order(), ElementsAre(1, 0));
}

TEST_F(Placing, AmongGpusOfLikeLoadTheFewestUsersWin) {
  Report(0, {Stranger(), Stranger()});
  Report(1, {Stranger()}, 0.01);
  EXPECT_THAT(Order(), ElementsAre(1, 0));
}

TEST_F(Placing, VideoWorkIsLoad) {
  GpuReport encoding;
  encoding.readings[Reading::kEncoderUtilization] = 0.8;
  Report(0, {Stranger()}, 0, encoding);
  Report(1, {Stranger()}, 0.2);
  EXPECT_THAT(Order(), ElementsAre(1, 0));
}

TEST_F(Placing, ABackgroundProcessIsInTheWayOnlyWhileItWorks) {
  Report(0, {Stranger()}, 1);
  Report(1, {Desktop(), Desktop()}, 0.08);
  EXPECT_THAT(Order(), ElementsAre(1, 0));
  EXPECT_THAT(Order({.exclusive = true}), ElementsAre(1));
  Report(1, {Desktop()}, 0.9);
  EXPECT_THAT(Order({.exclusive = true}), IsEmpty());
}

TEST_F(Placing, TheWorkOfAJobThatHasLeftIsNotTakenForTheDesktops) {
  GpuProcess left = Stranger();
  left.running = false;
  Report(0, {Desktop(), left}, 1);
  EXPECT_THAT(Order({.exclusive = true}), ElementsAre(1, 0));
}

TEST_F(Placing, UnifiedMemoryIsTheHostsLessWhatIsPromised) {
  Report(0, {}, 0, {.unified_memory = true});
  EXPECT_THAT(Order({.memory = 1}), IsEmpty());
  EXPECT_EQ(Refusal().obstacle, kMemoryUnknown);

  host = {.physical = 100, .available = 70};
  leases[0] = {{.process = {7}, .memory = 30}};
  EXPECT_THAT(Order({.memory = 40}), ElementsAre(0));
  EXPECT_THAT(Order({.memory = 41}), IsEmpty());
  EXPECT_EQ(Refusal().obstacle, kMemoryTaken);
  EXPECT_THAT(Order({.memory = 101}), IsEmpty());
  EXPECT_EQ(Refusal().obstacle, kTooSmall);
}

}  // namespace
}  // namespace gputally
