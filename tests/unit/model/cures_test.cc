// Each way in which a fault or a drain ends, and what looks like one but proves nothing.

#include <gmock/gmock.h>

#include <chrono>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "unit/model/watched_node.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using enum Reading;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr char kFit[] = "fit: 2 GPUs";
constexpr char kXid[] = "unfit: GPU 0: xid 48";

struct Cures : testing::Test, WatchedNode {
  Readings& readings() { return gpus[0].readings; }

  // The GPU drops out, and comes back with these values of its energy counter.
  void ReturnWith(const std::vector<double>& counters) {
    Change([](Devices& devices) { devices.MarkDown("GPU-0"); });
    ReadCounters(counters);
  }

  void ReadCounters(const std::vector<double>& counters) {
    for (const double counter : counters) {
      gpus[0].energy->counter = counter;
      Read();
    }
  }
};

TEST_F(Cures, AResetEndsAnXidOnceTheFallIsConfirmed) {
  LogXid(0, 48);
  ReturnWith({10});
  EXPECT_EQ(Line(), "cannot tell: GPU 0: it may have been reset");
  Read();
  EXPECT_EQ(Line(), kFit);
  EXPECT_THAT(Texts(EventKind::kCured), ElementsAre("xid 48 has ended: the GPU was reset"));
}

TEST_F(Cures, AFalseZeroAfterEachLossIsNoReset) {
  LogXid(0, 48);
  for (int loss = 0; loss < 2; ++loss) ReturnWith({0});
  ReadCounters({1e9 + 3000, 1e9 + 4000});
  EXPECT_EQ(Line(), kXid);
}

TEST_F(Cures, AFallWhileTheGpuIsOpenIsNoReset) {
  LogXid(0, 48);
  ReturnWith({1e9 + 1000, 10, 510, 1010});
  EXPECT_EQ(Line(), kXid);
}

TEST_F(Cures, AResetDoesNotEndAnXidThatCameBeforeItsConfirmation) {
  ReturnWith({10});
  LogXid(0, 48);
  Read();
  EXPECT_EQ(Line(), kXid);
}

TEST_F(Cures, AResetWhileStoppedCountsOnlyWithPersistenceModeBeforeAndAfter) {
  for (const std::optional<double> before : {std::optional(1.0), {0.0}}) {
    for (const std::optional<double> after : {std::optional(1.0), {0.0}, {}}) {
      WatchedNode each;
      each.gpus[0].readings[kPersistenceEnabled] = before;
      each.Read();
      each.LogXid(0, 48);
      each.Stop();
      each.RestartCounter(0);
      each.gpus[0].readings[kPersistenceEnabled] = after;
      each.Start();
      each.Read(3);
      EXPECT_EQ(each.Line(), before == 1 && after == 1 ? kFit : kXid);
    }
  }
}

TEST_F(Cures, WithoutPersistenceModeARestartLeavesNoDoubt) {
  readings()[kPersistenceEnabled] = 0;
  Read();
  LogXid(0, 48);
  Stop();
  RestartCounter(0);
  readings()[kPersistenceEnabled] = 1;
  // The second start finds the mode on, and a fall that the first had not yet confirmed.
  for (int start = 0; start < 2; ++start) {
    Start();
    Read(1 + start);
    EXPECT_EQ(Line(), kXid);
    Stop();
  }
}

TEST_F(Cures, AnXidInThePauseOfAResetEndsOnlyIfItCertainlyCameFirst) {
  for (const auto& [lead, line] : {std::pair<Duration, std::string>(1h, kFit), {10s, kXid}}) {
    WatchedNode each;
    each.Driver(DriverStatus::kPaused);
    each.LogXid(0, 48);
    each.Pass(lead);
    each.RestartCounter(0);
    each.Read(2);
    EXPECT_EQ(each.Line(), line);
  }
}

TEST_F(Cures, AnXidLongAfterAResetStaysThoughOneStopHeldBoth) {
  for (const bool restarts_first : {false, true}) {
    WatchedNode each;
    each.Stop();
    each.RestartCounter(0);
    each.Pass(5h);
    each.LogXid(0, 48);
    each.Pass(5h);
    each.Start();
    if (restarts_first) each.Restart();
    each.Read(3);
    EXPECT_EQ(each.Line(), kXid);
  }
}

TEST_F(Cures, AStoreThatOpensLateShowsAResetOnlyByALargeFall) {
  for (const auto& [ours, mode, line] :
       {std::tuple(1e9 - 700 * 60, 1, std::string(kXid)), {5000, 1, kFit}, {5000, 0, kXid}}) {
    WatchedNode each;
    each.Change([&](Devices& devices) { devices.CountXid("GPU-0", 48, each.now); });
    each.Stop();
    each.gpus[0].energy->counter = ours;
    each.gpus[0].readings[kPersistenceEnabled] = mode;
    each.Start(/*recall=*/false);
    each.Read();
    each.Recall();
    EXPECT_EQ(each.Line(), line);
  }
}

TEST_F(Cures, AStoreThatOpensLateClearsNoXidThatCameAgain) {
  LogXid(0, 48);
  LogXid(1, 48);
  Pass(1s);
  ClearAll();
  Stop();
  LogXid(0, 48);
  Start(/*recall=*/false);
  Read();
  Recall();
  EXPECT_EQ(Line(), kXid);
}

TEST_F(Cures, ADriverThatIsNotLoadedCountsOnlyIfTheBusAgrees) {
  LogXid(0, 48);
  Driver(DriverStatus::kNotLoaded);
  Read(2);
  EXPECT_EQ(Line(), kXid);
  bus.driven.clear();
  Driver(DriverStatus::kNotLoaded);
  Read(2);
  EXPECT_EQ(Line(), kFit);
}

TEST_F(Cures, ANewDriverVersionEndsOnlyWhatCameBeforeTheGpuWentAway) {
  LogXid(1, 48);
  Driver(DriverStatus::kPaused);
  version = "590";
  LogXid(0, 48);
  Read(2);
  EXPECT_EQ(Line(), kXid);
}

TEST_F(Cures, AnEccCountThatStartsAgainWithoutPersistenceModeCuresNothing) {
  readings()[kPersistenceEnabled] = 0;
  readings()[kEccUncorrected] = 1;
  Read();
  readings()[kEccUncorrected] = 0;
  Restart();
  EXPECT_EQ(Line(), "unfit: GPU 0: ecc_uncorrected");
  readings()[kPersistenceEnabled] = 1;
  Restart();
  EXPECT_EQ(Line(), "unfit: GPU 0: ecc_uncorrected");
  EXPECT_THAT(Clear(0).ended, SizeIs(1));
  EXPECT_EQ(Line(), kFit);
}

TEST_F(Cures, AReloadEndsAnEccFaultWithoutPersistenceModeToo) {
  readings()[kPersistenceEnabled] = 0;
  readings()[kEccUncorrected] = 1;
  Read();
  Driver(DriverStatus::kPaused);
  Log({{.kind = KernelEvent::Kind::kDriverLoaded}});
  readings()[kEccUncorrected] = 0;
  Read(3);
  EXPECT_EQ(Line(), kFit);
}

TEST_F(Cures, AFailedReadCuresNothingEvenWithClearFaultOrARestart) {
  for (const Reading reading : {kRemapFailed, kRemapPending, kRetirementPending, kEccUncorrected,
                                kRecoveryAction, kSramThresholdExceeded}) {
    WatchedNode each;
    each.gpus[0].readings[reading] = 1;
    each.Read();
    const std::string line = each.Line();
    ASSERT_THAT(line, HasSubstr("unfit"));
    each.gpus[0].readings[reading].reset();
    each.gpus[0].failed[reading] = true;
    each.Restart();
    EXPECT_THAT(each.Clear(0).remaining, SizeIs(1));
    EXPECT_EQ(each.Line(), line);
  }
}

TEST_F(Cures, AFabricWhoseHealthCanNoLongerBeReadIsNotCured) {
  readings()[kFabricState] = kFabricCompleted;
  readings()[kFabricUnhealthy] = 1;
  Read(14);
  readings()[kFabricUnhealthy].reset();
  Read();
  EXPECT_EQ(Line(), "unfit: GPU 0: fabric (its health is bad)");
}

TEST_F(Cures, ClearFaultInAPauseTellsTheTruth) {
  readings()[kRemapFailed] = 1;
  Read();
  LogXid(0, 48);
  Driver(DriverStatus::kPaused);
  EXPECT_THAT(Clear(1).remaining, IsEmpty());
  const Devices::Clearance clearance = Clear(0);
  EXPECT_THAT(clearance.ended, ElementsAre(testing::Field(&Fault::code, 48)));
  EXPECT_THAT(clearance.remaining,
              ElementsAre(testing::Field(&Fault::reason, Reason::kRemapFailed)));
}

TEST_F(Cures, AGpuThatOverheatedUnderLoadIsNotCuredByIdling) {
  const auto run = [&](double busy, bool hot, int intervals) {
    readings()[kObserved] = 5;
    readings()[kBusy] = 5 * busy;
    readings()[kThrottledHwThermal] = hot;
    readings()[kThrottledHwPowerBrake] = 0;
    Read(intervals);
  };
  run(1, true, 62);
  run(0, true, 1);
  run(0, false, 70);
  Restart();
  run(1, false, 30);
  EXPECT_EQ(Line(), "unfit: GPU 0: hw_thermal (under load)");
  run(1, false, 32);
  EXPECT_EQ(Line(), kFit);
  run(1, true, 62);
  run(0, false, 1);
  EXPECT_THAT(Clear(0).ended, SizeIs(1));
}

TEST_F(Cures, ADrainStaysWithItsSlotWhenAllBoardsAreSwapped) {
  Drain(1);
  LogXid(0, 48);
  for (GpuReport& each : gpus) each.identity.uuid += "-new";
  Reboot();
  EXPECT_THAT(Texts(EventKind::kNewMachine), SizeIs(1));
  EXPECT_EQ(Line(), "unfit: GPU 1: drained (fan)");
  Clear(1);
  EXPECT_EQ(Line(), kFit);
}

TEST_F(Cures, ADrainStaysWhenTheNewBoardsAreInOtherSlots) {
  Drain(1);
  for (GpuReport& each : gpus) {
    each.identity.uuid += "-new";
    bus.expected[each.identity.index] = each.identity.pci_bus_id = Address(each.identity.index + 5);
  }
  Reboot();
  EXPECT_EQ(Line(), "unfit: GPU 1: drained (fan)");
}

TEST_F(Cures, ADrainWaitsForANewBoardThatIsDeadAtFirst) {
  Drain(1);
  for (GpuReport& each : gpus) each.identity.uuid += "-new";
  const GpuReport dead = gpus.back();
  gpus.pop_back();
  Reboot();
  gpus.push_back(dead);
  Reboot();
  EXPECT_EQ(Line(), "unfit: GPU 1: drained (fan)");
}

TEST_F(Cures, ADrainedBoardThatIsMovedLeavesItsSlotDrainedToo) {
  WatchedNode three(3);
  three.Drain(0);
  three.gpus[0].identity.uuid = "GPU-2";
  three.gpus[1].identity.uuid = "GPU-0";
  three.gpus[2].identity.uuid = "GPU-1";
  three.Reboot();
  EXPECT_EQ(three.Line(), "unfit: GPU 0,1: drained (fan)");
}

TEST_F(Cures, TheXidOfAGpuThatHasNeverAnsweredOutlivesARestart) {
  Stop();
  record = {};
  const GpuReport alive = gpus[0];
  gpus[0] = {.condition = GpuCondition::kLost};
  Start();
  Read(4);
  LogXid(0, 48);
  gpus[0] = alive;
  Restart();
  EXPECT_EQ(Line(), kXid);
  EXPECT_THAT(Texts(EventKind::kCured), ElementsAre(HasSubstr("down has ended")));
}

}  // namespace
}  // namespace gputally
