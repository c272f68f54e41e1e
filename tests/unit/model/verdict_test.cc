// What "fit" needs, and what must not make a node unfit.

#include <gmock/gmock.h>

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/health/remedy.h"
#include "unit/model/watched_node.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using enum Reading;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

constexpr char kFit[] = "fit: 2 GPUs";

struct Verdicts : testing::Test, WatchedNode {
  void SetCuda(const std::string& error, const std::string& obstacle = "") {
    for (int i = 0; i < 2; ++i) {
      Read(i * 61);
      Change(
          [&](Devices& devices) { devices.SetCuda({.error = error, .obstacle = obstacle}, now); });
    }
  }

  void SetLink(int index, bool up) { gpus[index].links[0][kNvLinkUp] = up; }

  std::vector<std::string> Remedies(int number) const {
    std::vector<std::string> remedies;
    for (const Problem& problem : gpu(number).health.problems())
      remedies.push_back(RemedyFor(gpu(number), problem.fault));
    return remedies;
  }

  // The first look at a log with an Xid of that age.
  void FindOldXid(Duration age) {
    Stop();
    record = {};
    LogXid(0, 48);
    Pass(age);
    Start();
    Read(2);
    EXPECT_EQ(gpu(0).xids.at(48).count, 1);
  }
};

TEST_F(Verdicts, AnUnreadableRecordIsNeverFitAndWhatIsSeenIsStillUnfit) {
  Change([](Devices& devices) { devices.SetRecordUnreadable("it is root's"); });
  ClearAll();
  EXPECT_EQ(Line(), "cannot tell: the record of faults and drains cannot be read: it is root's");
  EXPECT_EQ(Judge(node->devices(), true, &gpu(1)).kind, Verdict::Kind::kCannotTell);
  LogXid(0, 48);
  EXPECT_EQ(Line(), "unfit: GPU 0: xid 48");
  Clear(0);
  Change([](Devices& devices) { devices.SetRecordUnreadable(""); });
  EXPECT_EQ(Line(), kFit);
}

TEST_F(Verdicts, ARecordThatHasYetToAnswerIsNotFit) {
  Change([](Devices& devices) { devices.AwaitRecord(); });
  EXPECT_THAT(Line(), StartsWith("cannot tell: the record"));
}

TEST_F(Verdicts, ALossOutlivesRebootsUntilClearFaultAll) {
  Stop();
  record = {.loss = "a page was bad"};
  Start();
  Reboot();
  Clear(0);
  Clear(1);
  EXPECT_THAT(Line(), AllOf(StartsWith("cannot tell"), HasSubstr("gputally clear-fault all"),
                            HasSubstr("a page was bad")));
  ClearAll();
  Restart();
  EXPECT_EQ(Line(), kFit);
  EXPECT_THAT(Texts(EventKind::kCleared), ElementsAre(HasSubstr("a page was bad")));
}

TEST_F(Verdicts, ClearFaultAllYieldsAnEventOfTheNodeThoughNothingIsActive) {
  ClearAll();
  ASSERT_THAT(events, SizeIs(1));
  EXPECT_EQ(events[0].kind, "cleared");
  EXPECT_EQ(events[0].gpu, std::nullopt);
}

TEST_F(Verdicts, AClearedXidThatReturnsWithALostStoreSaysWhy) {
  LogXid(0, 48);
  Clear(0);
  Stop();
  record = {};
  events.clear();
  Start();
  Read();
  EXPECT_EQ(Line(), "unfit: GPU 0: xid 48");
  EXPECT_THAT(Texts(EventKind::kXid), ElementsAre(HasSubstr("read again from the log")));
  EXPECT_THAT(Texts(EventKind::kFault), ElementsAre(HasSubstr("read again from the log")));
}

TEST_F(Verdicts, AnXidFromBeforeTheRecordIsAFaultHoweverLowTheEnergyCounter) {
  gpus[0].energy->counter = -kWatts * Seconds(19h);
  FindOldXid(20h);
  EXPECT_EQ(Line(), "unfit: GPU 0: xid 48");
}

TEST_F(Verdicts, AnXidFromOverADayBeforeTheRecordIsLeftToTheOperator) {
  FindOldXid(30h);
  Restart();
  EXPECT_THAT(Line(), AllOf(StartsWith("cannot tell"), HasSubstr("xid 48 of GPU 0")));
  ClearAll();
  EXPECT_EQ(Line(), kFit);
}

TEST_F(Verdicts, AnOldXidBeforeAReloadOfTheDriverIsNothing) {
  FindOldXid(30h);
  Log({{.kind = KernelEvent::Kind::kDriverLoaded}});
  EXPECT_EQ(Line(), kFit);
}

TEST_F(Verdicts, AnXidFromWhileGputallyWasStoppedIsAFaultHoweverOld) {
  Stop();
  LogXid(0, 48);
  Pass(500h);
  Start();
  Read();
  EXPECT_EQ(Line(), "unfit: GPU 0: xid 48");
}

TEST_F(Verdicts, AFloodCrowdsOutNoXidAndAllAreCounted) {
  for (const size_t place : {0, 10'500}) {
    WatchedNode each;
    std::vector<KernelEvent> flood(11'001, {.pci_address = Address(1), .code = 13});
    flood[place] = {.pci_address = Address(0), .code = 119};
    each.Log(flood);
    EXPECT_EQ(each.Line(), "unfit: GPU 0: xid 119");
    EXPECT_EQ(each.gpu(1).xids.at(13).count, 11'000);
    EXPECT_EQ(each.node->devices().Record().log_position->sequence, 11'001);
    EXPECT_THAT(each.Texts(EventKind::kXid),
                testing::UnorderedElementsAre(HasSubstr("Xid 119"), HasSubstr("(11000 times)")));
  }
}

TEST_F(Verdicts, ThreeHoursOfOneXidYieldFewEventsThatAddUp) {
  for (int i = 0; i < 1080; ++i) {
    LogXid(0, 13);
    Pass(10s);
  }
  Pass(1h);
  Read();
  const std::vector<std::string> texts = Texts(EventKind::kXid);
  EXPECT_LE(texts.size(), 10);
  int times = 0;
  for (const std::string& text : texts)
    times += text.ends_with(" times)") ? std::stoi(text.substr(text.rfind('(') + 1)) : 1;
  EXPECT_EQ(times, 1080);
}

TEST(EventFolder, TheSameXidOfAnotherJobIsNoRepeat) {
  const auto of = [](const std::string& job) {
    return Event{.kind = "xid", .uuid = "GPU-0", .code = 13, .owners = {{.slurm_job = job}}};
  };
  EventFolder folder;
  EXPECT_THAT(folder.Fold({of("1")}, {}), SizeIs(1));
  EXPECT_THAT(folder.Fold({of("1"), of("2")}, {}), ElementsAre(of("2")));
}

TEST_F(Verdicts, LinksToAGpuInMigModeAreNotLost) {
  for (const int index : {0, 1}) SetLink(index, true);
  Read();
  for (const int index : {0, 1}) SetLink(index, false);
  Read(6);
  gpus[1].readings[kMigEnabled] = 1;
  Read(70);
  EXPECT_EQ(Line(), kFit);
  Restart();
  EXPECT_EQ(Line(), kFit);
  // They get the time of a start to come back.
  gpus[1].readings[kMigEnabled] = 0;
  Read(30);
  EXPECT_THAT(Line(), StartsWith("cannot tell"));
  Read(35);
  EXPECT_EQ(Line(), "unfit: GPU 0,1: nvlink_lost (0 of 1)");
  gpus[1].readings[kMigEnabled] = 1;
  Read(2);
  EXPECT_EQ(Line(), "unfit: GPU 0,1: nvlink_lost (0 of 1)") << "MIG mode is no cure";
}

TEST_F(Verdicts, ANeighboursMigModeExcusesNoLinkToASwitch) {
  gpus[0].readings[kFabricState] = kFabricCompleted;
  gpus[1].readings[kMigEnabled] = 1;
  SetLink(0, true);
  Read();
  SetLink(0, false);
  Read(14);
  EXPECT_EQ(Line(), "unfit: GPU 0: nvlink_lost (0 of 1)");
}

TEST_F(Verdicts, RecoveringTheImexDomainIsNoFaultOfThisNode) {
  gpus[0].readings[kRecoveryAction] = kRecoverImexDomain;
  Read();
  EXPECT_EQ(Line(), kFit);
}

TEST_F(Verdicts, CudaThatKeepsFailingIsUnfitUntilItStarts) {
  for (const std::string error : {"cudaErrorUnknown", "cudaErrorInitializationError"}) {
    SetCuda(error);
    const std::string unfit = "unfit: GPU 0,1: cuda (" + error + ")";
    EXPECT_EQ(Line(), unfit);
    SetCuda("cudaErrorNoDevice");
    EXPECT_EQ(Line(), unfit);
    SetCuda("");
    EXPECT_EQ(Line(), kFit);
  }
}

TEST_F(Verdicts, CudaThatMayFailOnlyInOurSandboxCannotBeTold) {
  SetCuda("cudaErrorUnknown", "cannot open /dev/nvidia-uvm");
  EXPECT_THAT(Line(), AllOf(StartsWith("cannot tell"), HasSubstr("cudaErrorUnknown"),
                            HasSubstr("/dev/nvidia-uvm")));
}

TEST_F(Verdicts, CardsThatAreKeptFromUsAreNamedWithTheCauseAndTheRemedy) {
  using Cause = UnusableCard::Cause;
  for (const auto& [card, words] :
       {std::pair(UnusableCard{Cause::kOtherDriver, "nouveau"}, "blacklist nouveau"),
        {UnusableCard{Cause::kHidden, "nvidia"}, "NVIDIA's runtime"}}) {
    WatchedNode bare(0);
    EXPECT_EQ(bare.Line(), "fit: no GPUs");
    bare.bus = {.withheld = {Address(3)}, .unusable = {{Address(3), card}}};
    bare.Driver(DriverStatus::kNoLibrary);
    bare.Pass(1h);
    bare.Driver(DriverStatus::kNoLibrary);
    EXPECT_THAT(bare.Line(),
                AllOf(StartsWith("cannot tell"), HasSubstr(Address(3)), HasSubstr(words)));
  }
}

TEST_F(Verdicts, AnOldCardThatTheDriverIgnoresDrainsNothingAndNamesTheSetting) {
  bus.expected.push_back(Address(2));
  bus.unusable[Address(2)] = {UnusableCard::Cause::kTooOld};
  Read(70);
  EXPECT_THAT(Line(), AllOf(StartsWith("cannot tell: GPU 2 at " + Address(2)), HasSubstr("too old"),
                            HasSubstr("collect.skip_gpus")));
  EXPECT_THAT(Remedies(2), ElementsAre(HasSubstr("add " + Address(2) + " to `collect.skip_gpus`")));
}

TEST_F(Verdicts, ARemedyHasTheCommandsForThatGpu) {
  LogXid(1, 48);
  EXPECT_THAT(Remedies(1), ElementsAre(AllOf(HasSubstr("nvidia-smi --gpu-reset -i GPU-1;"),
                                             HasSubstr("`gputally clear-fault 1`"))));
}

TEST_F(Verdicts, AGpuThatNeedsARebootIsNotAlsoToBeReset) {
  LogXid(0, 79);
  gpus[0].readings[kRemapPending] = 1;
  gpus[1].readings[kRecoveryAction] = 2;
  Read();
  for (const int number : {0, 1}) {
    EXPECT_THAT(Remedies(number), SizeIs(2 - number));
    EXPECT_THAT(Remedies(number), Each(AllOf(HasSubstr("`reboot`"), Not(HasSubstr("reset")))));
  }
}

}  // namespace
}  // namespace gputally
