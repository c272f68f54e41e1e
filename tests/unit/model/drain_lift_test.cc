#include "model/health/drain_lift.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace gputally {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// Plays the scheduler, and the record that it asks. Each step takes a second.
class DrainLift : public ::testing::Test {
 protected:
  void Record(EventKind kind, std::optional<int> gpu, const std::string& reason = "",
              int code = 0) {
    node_.now += std::chrono::seconds(1);
    node_.events.push_back({.time = node_.now,
                            .kind = std::string(NameOf(kind)),
                            .gpu = gpu,
                            .reason = reason,
                            .code = code});
  }
  void Begin(int gpu, const std::string& reason, int code = 0) {
    Record(EventKind::kFault, gpu, reason, code);
  }
  void Cure(int gpu, const std::string& reason, int code = 0) {
    Record(EventKind::kCured, gpu, reason, code);
  }
  void ClearDrain(int gpu) { Record(EventKind::kCleared, gpu, "drained"); }
  void ClearAll() { Record(EventKind::kCleared, std::nullopt); }
  void LoseRecord() { node_.events.clear(); }
  void Reboot() {
    node_.boot_time = node_.now += std::chrono::seconds(1);
    node_.boot_id.insert(0, "b");
  }

  // Returns whether the node is in service afterwards.
  bool Check(const Verdict& verdict) {
    node_.now += std::chrono::seconds(1);
    node_.verdict = verdict;
    const Verdict answer = ReviewDrain(drain_, node_);
    if (answer.kind == Verdict::Kind::kFit) drain_ = {};
    if (answer.kind == Verdict::Kind::kUnfit) {
      EXPECT_LE(answer.Line().size(), 230U);
      if (answer.Line() != drain_.line) drain_ = {answer.Line(), node_.now + skew_};
      EXPECT_EQ(ReviewDrain(drain_, node_).Line(), drain_.line) << "it would change at every run";
    }
    return drain_.line.empty();
  }
  void Unfit(const std::string& why) { EXPECT_FALSE(Check({Verdict::Kind::kUnfit, why})); }
  bool FitReturnsTheNode() { return Check({Verdict::Kind::kFit, "8 GPUs"}); }
  void DrainAsRelease020(const std::string& why) {
    node_.now += std::chrono::seconds(1);
    drain_ = {("unfit: " + why).substr(0, 190), node_.now};
  }

  // Gives 16 GPUs an Xid each, and returns the verdict's text.
  std::string BeginManyXids() {
    std::string why;
    for (int gpu = 0; gpu < 16; ++gpu) {
      Begin(gpu, "xid", 100 + gpu);
      why += (gpu == 0 ? "GPU " : "; GPU ") + std::to_string(gpu) + ": xid " +
             std::to_string(100 + gpu);
    }
    return why;
  }
  void CureManyXids() {
    for (int gpu = 0; gpu < 16; ++gpu) Cure(gpu, "xid", 100 + gpu);
  }

  DrainEvidence node_{.boot_id = "3f2a9c1e-0000",
                      .boot_time = FromUnixSeconds(1'700'000'000),
                      .now = FromUnixSeconds(1'800'000'000)};
  SchedulerDrain drain_;
  Duration skew_{0};
};

TEST_F(DrainLift, TheLineIsTheVerdictAndARef) {
  EXPECT_TRUE(FitReturnsTheNode());
  Begin(3, "xid", 48);
  Unfit("GPU 3: xid 48");
  EXPECT_EQ(drain_.line, "unfit: GPU 3: xid 48; ref 1800000002000-3f2a9c1e");
}

TEST_F(DrainLift, CannotTellChangesNothing) {
  EXPECT_TRUE(Check({Verdict::Kind::kCannotTell, "paused"}));
  Begin(3, "xid", 48);
  Unfit("GPU 3: xid 48");
  const std::string line = drain_.line;
  ClearAll();
  EXPECT_FALSE(Check({Verdict::Kind::kCannotTell, "paused"}));
  EXPECT_EQ(drain_.line, line);
}

TEST_F(DrainLift, EveryOrdinaryEndReturnsTheNodeWhateverTheSchedulersClockSays) {
  for (const int hours : {-5, 0, 5}) {
    skew_ = std::chrono::hours(hours);
    for (const EventKind end : {EventKind::kCured, EventKind::kCleared, EventKind::kReplaced,
                                EventKind::kForgotten, EventKind::kNewMachine}) {
      Begin(3, "xid", 48);
      Unfit("GPU 3: xid 48");
      Record(end, end == EventKind::kNewMachine ? std::nullopt : std::optional(3), "xid", 48);
      EXPECT_TRUE(FitReturnsTheNode()) << NameOf(end);
    }
  }
}

TEST_F(DrainLift, ACureBeforeTheSchedulerHeardOfTheFaultCounts) {
  Begin(3, "xid", 48);
  Cure(3, "xid", 48);
  Unfit("GPU 3: xid 48");
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, FaultsThatEndOneByOneLeaveTheLine) {
  Begin(0, "fabric");
  Begin(1, "fabric");
  Begin(2, "down");
  Unfit("GPU 0,1: fabric; GPU 2 at 0000:3b:00.0: down (driver: hung)");
  Cure(0, "fabric");
  Begin(2, "missing");
  Unfit("GPU 1: fabric; GPU 2 at 0000:3b:00.0: missing");
  EXPECT_THAT(drain_.line, StartsWith("unfit: GPU 1: fabric; GPU 2 at 0000:3b:00.0: missing; ref"));
  Cure(1, "fabric");
  Cure(2, "missing");
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, AnEmptyRecordKeepsTheDrainAndSaysWhatToType) {
  Begin(1, "drained");
  Unfit("GPU 1: drained (fan noise)");
  LoseRecord();
  EXPECT_FALSE(FitReturnsTheNode());
  EXPECT_THAT(drain_.line, StartsWith("unfit: GPU 1: drained (fan noise); no cure on record: run "
                                      "gputally clear-fault all; ref"));
  ClearAll();
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, ARecordThatComesBackIsBelievedAgain) {
  Begin(3, "xid", 48);
  Unfit("GPU 3: xid 48");
  const std::vector<Event> unmounted = node_.events;
  LoseRecord();
  EXPECT_FALSE(FitReturnsTheNode());
  node_.events = unmounted;
  Cure(3, "xid", 48);
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, ARebootEndsALostFaultButNotALostDrain) {
  Begin(1, "drained");
  Begin(3, "xid", 48);
  Unfit("GPU 1: drained (dust); GPU 3: xid 48");
  LoseRecord();
  Reboot();
  EXPECT_FALSE(FitReturnsTheNode());
  EXPECT_THAT(drain_.line, StartsWith("unfit: GPU 1: drained (dust); no cure"));
  ClearAll();
  Begin(3, "xid", 48);
  Unfit("GPU 3: xid 48");
  LoseRecord();
  EXPECT_FALSE(FitReturnsTheNode());
  Reboot();
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, ARebootThatTheFaultOutlivedProvesNothing) {
  Begin(3, "missing");
  Unfit("GPU 3: missing");
  Reboot();
  Unfit("GPU 3: missing");
  LoseRecord();
  EXPECT_FALSE(FitReturnsTheNode());
}

TEST_F(DrainLift, AClockThatJumpsAheadIsNoReboot) {
  Begin(3, "xid", 48);
  Unfit("GPU 3: xid 48");
  LoseRecord();
  node_.boot_time = node_.now += std::chrono::years(10);
  EXPECT_FALSE(FitReturnsTheNode());
}

TEST_F(DrainLift, EventsFromAClockThatWasAheadProveNothing) {
  node_.now += std::chrono::years(10);
  ClearAll();
  const std::vector<Event> copy = node_.events;
  Begin(1, "drained");
  Unfit("GPU 1: drained (dust)");
  node_.now -= std::chrono::years(10);
  node_.events = copy;
  EXPECT_FALSE(FitReturnsTheNode());
  EXPECT_FALSE(FitReturnsTheNode());
  ClearAll();
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, AnUnrelatedFaultAndItsCureDoNotEraseALostDrain) {
  Begin(1, "drained");
  Unfit("GPU 1: drained (fan noise)");
  LoseRecord();
  Begin(1, "xid", 79);
  Begin(2, "drained");
  Unfit("GPU 1: xid 79; GPU 2: drained (dust)");
  EXPECT_THAT(drain_.line, HasSubstr("GPU 1: drained (fan noise)"));
  Cure(1, "xid", 79);
  ClearDrain(2);
  Record(EventKind::kReplaced, 1);
  Record(EventKind::kNewMachine, std::nullopt);
  EXPECT_FALSE(FitReturnsTheNode());
  EXPECT_THAT(drain_.line, StartsWith("unfit: GPU 1: drained (fan noise); no cure"));
}

TEST_F(DrainLift, AnOlderCopyThatClearedTheSameDrainProvesNothing) {
  Begin(1, "drained");
  Unfit("GPU 1: drained (dust)");
  ClearDrain(1);
  ClearAll();
  const std::vector<Event> copy = node_.events;
  Begin(1, "drained");
  Unfit("GPU 1: drained (dust)");
  node_.events = copy;
  EXPECT_FALSE(FitReturnsTheNode());
}

TEST_F(DrainLift, AnOlderCopysOwnFaultDoesNotTakeTheRefBack) {
  Begin(2, "hw_thermal");
  ClearAll();
  const std::vector<Event> copy = node_.events;
  Begin(1, "drained");
  Unfit("GPU 1: drained (dust); GPU 2: hw_thermal");
  node_.events = copy;
  Unfit("GPU 2: hw_thermal");
  Record(EventKind::kCleared, 2, "hw_thermal");
  EXPECT_FALSE(FitReturnsTheNode());
}

TEST_F(DrainLift, AnOlderCopyThatFindsAnEarlierFaultCuredProvesNothing) {
  Begin(3, "xid", 48);
  const std::vector<Event> copy = node_.events;
  Reboot();
  Cure(3, "xid", 48);
  Begin(3, "xid", 48);
  Unfit("GPU 3: xid 48");
  node_.events = copy;
  Cure(3, "xid", 48);  // Its boot id is that of the earlier boot.
  EXPECT_FALSE(FitReturnsTheNode());
}

TEST_F(DrainLift, ALostFaultThatIsSeenAgainAndCuredReturnsTheNode) {
  Begin(3, "hw_thermal");
  Unfit("GPU 3: hw_thermal");
  LoseRecord();
  Begin(3, "hw_thermal");
  Cure(3, "hw_thermal");
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, ADriverThatWorksAgainNeedsNoEventAndHidesNoFault) {
  Unfit("driver: not_loaded");
  EXPECT_TRUE(FitReturnsTheNode());
  Unfit("driver: " + std::string(300, 'x'));
  EXPECT_TRUE(FitReturnsTheNode());
  Begin(3, "xid", 48);
  Unfit("GPU 3: xid 48");
  LoseRecord();
  Unfit("driver: hung");
  EXPECT_THAT(drain_.line, StartsWith("unfit: driver: hung; GPU 3: xid 48; ref"));
  EXPECT_FALSE(FitReturnsTheNode());
}

TEST_F(DrainLift, FreeTextNeitherHidesADrainNorOutlivesIt) {
  for (const std::string& text : std::vector<std::string>{
           "a (b), down for now", "x); GPU 2 is fine", "see; ref 1-ab", "more faults", ")", "(",
           "was GPU 2: xid 48; GPU 4: down", "\"it's\" a|b\\ \xc3\xa9\n", std::string(200, 'x')}) {
    std::string why = "GPU 1: drained (" + text;
    why.append("); GPU 5: drained (").append(text).append(".)");
    Begin(1, "drained");
    Begin(5, "drained");
    Unfit(why);
    EXPECT_EQ(drain_.line.find_first_of("\"'|\\\n\xc3"), std::string::npos) << drain_.line;
    ClearDrain(1);
    EXPECT_FALSE(FitReturnsTheNode()) << text;
    ClearDrain(5);
    EXPECT_TRUE(FitReturnsTheNode()) << drain_.line;
  }
}

TEST_F(DrainLift, ALineThatIsTooLongKeepsItsDrain) {
  const std::string xids = BeginManyXids();
  Begin(16, "drained");
  Unfit(xids + "; GPU 16: drained (dust)");
  EXPECT_THAT(drain_.line, HasSubstr("GPU 16: drained; more faults; ref"));
  LoseRecord();
  Reboot();
  EXPECT_FALSE(FitReturnsTheNode());
  EXPECT_THAT(drain_.line, StartsWith("unfit: GPU 16: drained; no cure"));
}

TEST_F(DrainLift, FaultsThatFoundNoRoomEndInTheRecordThatHadThem) {
  Unfit(BeginManyXids());
  EXPECT_THAT(drain_.line, Not(HasSubstr("GPU 15")));
  CureManyXids();
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, FaultsThatFoundNoRoomDoNotEndInAnotherRecord) {
  Unfit(BeginManyXids());
  LoseRecord();
  Begin(0, "fabric");
  Unfit("GPU 0: fabric");
  Cure(0, "fabric");
  for (int gpu = 0; gpu < 15; ++gpu) Record(EventKind::kReplaced, gpu);
  EXPECT_FALSE(FitReturnsTheNode());
  ClearAll();
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, ALineWithoutARefIsDatedByTheScheduler) {
  Begin(3, "xid", 48);
  DrainAsRelease020("GPU 3: xid 48");
  Cure(3, "xid", 48);
  EXPECT_TRUE(FitReturnsTheNode());

  ClearAll();
  DrainAsRelease020("GPU 3: xid 48");
  EXPECT_FALSE(FitReturnsTheNode());
  DrainAsRelease020("GPU 3: xid 48");
  Reboot();
  EXPECT_TRUE(FitReturnsTheNode());

  DrainAsRelease020("GPU 1: drained (dust)");
  Reboot();
  EXPECT_FALSE(FitReturnsTheNode());
  ClearAll();
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, ALineWithoutARefGetsOneWhileItsFaultIsActive) {
  Begin(3, "xid", 48);
  DrainAsRelease020("GPU 3: xid 48");
  drain_.time += std::chrono::minutes(4);
  Unfit("GPU 3: xid 48");
  Cure(3, "xid", 48);
  EXPECT_TRUE(FitReturnsTheNode());
}

TEST_F(DrainLift, ALineThatWasCutOrCannotBeReadMayHideADrain) {
  for (const std::string& why : {BeginManyXids(), std::string("GPU 3: gremlins"),
                                 std::string("GPU 3: xid 48; GPU 5: dra...")}) {
    DrainAsRelease020(why);
    CureManyXids();
    Reboot();
    EXPECT_FALSE(FitReturnsTheNode()) << why;
    ClearAll();
    EXPECT_TRUE(FitReturnsTheNode()) << why;
  }
}

}  // namespace
}  // namespace gputally
