// Which GPUs a node should have.

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "e2e/verdict/support.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

void Remove(FakeNode& node, int index) {
  node.gpu(index).SetListed(false);
  node.SetOnBus(index, false);
}

void MeetGpus(FakeNode& node) { ASSERT_TRUE(StaysFit(Daemon(node))); }

TEST(Inventory, AGpuThatHasGoneIsUnfitAfterARebootUntilItIsForgotten) {
  FakeNode node({.gpus = 3});
  MeetGpus(node);
  Remove(node, 1);
  node.Reboot();
  Daemon daemon(node);
  ASSERT_TRUE(Says(daemon, "unfit: GPU 1: missing\n"));
  EXPECT_TRUE(daemon.Eventually(kReason, {node.gpu(1), {{"reason", "missing"}}}, Eq(1)));
  EXPECT_EQ(daemon.Value(kHealthy, {node.gpu(2), {{"gpu", "2"}}}), 1);
  EXPECT_THAT(daemon.Run({"clear-fault", "1"}).out, HasSubstr("forgotten"));
  EXPECT_EQ(daemon.Run({"check"}).out, "fit: 2 GPUs\n");
  EXPECT_THAT(RunBriefly(daemon, {"--gpus=2"}),
              Prints(node.gpu(0).uuid() + "," + node.gpu(2).uuid()));
  daemon.Stop(SIGKILL);
  const Daemon next(node);
  EXPECT_TRUE(StaysFit(next));
  EXPECT_EQ(next.Value(kHealthy, {node.gpu(2), {{"gpu", "1"}}}), 1);
}

TEST(Inventory, AGpuThatIsDeadAtTheStartGoesByItsUuidIfItWasEverKnown) {
  for (const Fault fault : {Fault::Hang(), Fault::Error(nvml::kGpuIsLost)}) {
    for (const bool known : {false, true}) {
      FakeNode node({.gpus = 3});
      if (known) MeetGpus(node);
      node.gpu(1).Inject(Function::kEvery, fault);
      const Daemon daemon(node, Impatient());
      ASSERT_TRUE(Says(daemon, known ? "unfit: GPU 1: down\n"
                                     : "unfit: GPU 1 at " + node.gpu(1).pci_bus_id() + ": down\n"));
      ASSERT_TRUE(daemon.Eventually(kHealthy, {{"gpu", "1"}}, Eq(0)));
      EXPECT_EQ(daemon.Page().Find(kHealthy, {{"gpu", "1"}}).at(0).Label("uuid"),
                known ? node.gpu(1).uuid() : "");
      node.gpu(1).Heal();
      EXPECT_TRUE(Says(daemon, "fit: 3 GPUs"));
    }
  }
}

TEST(Inventory, AGpuOnTheBusThatTheDriverNeverListsShowsInStatusAndFailsTheCheck) {
  FakeNode node({.gpus = 4});
  node.gpu(3).SetListed(false);
  const Daemon daemon(node);
  const std::string address = node.gpu(3).pci_bus_id();
  ASSERT_TRUE(Says(daemon, "unfit: GPU 3 at " + address + ": missing"));
  EXPECT_THAT(daemon.Run({"status"}).out,
              testing::ContainsRegex("3 +" + address + " +down,missing"));
  EXPECT_THAT(HttpGet(daemon.port(), "/").body, HasSubstr("3 of 4"));
  EXPECT_THAT(daemon.Run({"clear-fault", address}).out, HasSubstr("collect.skip_gpus"));
}

TEST(Inventory, ANewBoardTakesThePlaceAndTheDrainOfTheOldOne) {
  FakeNode node({.gpus = 3});
  const Daemon daemon(node);
  const std::string old_uuid = node.gpu(2).uuid();
  RaiseByNvml(node.gpu(2), 48);
  ASSERT_TRUE(Says(daemon, "unfit"));
  ASSERT_EQ(daemon.Run({"drain", "2", "--reason=RMA"}).status, 0);
  ASSERT_EQ(daemon.Run({"pause"}).status, 0);
  node.gpu(2).SetText(&Readings::uuid, "GPU-new");
  ASSERT_EQ(daemon.Run({"resume"}).status, 0);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_up", {{"gpu", "2"}, {"uuid", "GPU-new"}}, Eq(1)));
  EXPECT_FALSE(daemon.Page().Has("gputally_gpu_up", {{"uuid", old_uuid}}));
  EXPECT_EQ(daemon.Run({"check"}).out, "unfit: GPU 2: drained (RMA)\n");
  EXPECT_THAT(EventsOf(daemon, "replaced").at(0).at("text").get<std::string>(),
              HasSubstr(old_uuid));
  ASSERT_EQ(daemon.Run({"clear-fault", "2"}).status, 0);
  EXPECT_EQ(RunBriefly(daemon, {"--gpus=3"}).status, 0);
}

TEST(Inventory, AMachineWithNoneOfTheRememberedGpusIsANewOneThatKeepsTheDrain) {
  FakeNode node({.gpus = 3});
  ASSERT_EQ(Daemon(node).Run({"drain", "1", "--reason=old"}).status, 0);
  Remove(node, 0);
  for (FakeGpu& gpu : node.gpus())
    gpu.SetText(&Readings::uuid, "GPU-new" + std::to_string(gpu.index()));
  node.Reboot();
  const Daemon daemon(node);
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0: drained (old)\n"));
  EXPECT_THAT(EventsOf(daemon, "new_machine"), SizeIs(1));
  ASSERT_EQ(daemon.Run({"clear-fault", "0"}).status, 0);
  EXPECT_TRUE(StaysFit(daemon));
  EXPECT_TRUE(daemon.Eventually(kHealthy, {node.gpu(1), {{"gpu", "0"}}}, Eq(1)));
}

TEST(Inventory, AMachineWithNoGpusLeftIsNotANewOne) {
  FakeNode node({.gpus = 2});
  MeetGpus(node);
  for (const int gpu : {0, 1}) Remove(node, gpu);
  node.Reboot();
  EXPECT_TRUE(Says(Daemon(node), "unfit: GPU 0,1: missing"));
  node.RemoveLibrary();
  const Daemon daemon(node, Impatient());
  ASSERT_TRUE(Says(daemon, "unfit: GPU 0,1: missing"));
  ASSERT_EQ(daemon.Run({"clear-fault", "all"}).status, 0);
  EXPECT_EQ(daemon.Run({"check"}).out, "fit: no GPUs\n");
}

TEST(Inventory, AGpuThatJoinsInFrontIsNoticedAndGetsALabelOfItsOwn) {
  FakeNode node({.gpus = 3});
  Remove(node, 0);
  const Daemon daemon(node);
  node.gpu(0).SetListed(true);
  node.SetOnBus(0, true);
  EXPECT_TRUE(daemon.Eventually("gputally_gpu_up", {node.gpu(0), {{"gpu", "2"}}}, Eq(1)));
  EXPECT_TRUE(StaysFit(daemon));
  EXPECT_THAT(EventsOf(daemon, "fault"), IsEmpty());
}

TEST(Inventory, AGpuThatAnotherDriverHasTakenIsMissedIfItWasOurs) {
  FakeNode node({.gpus = 2});
  const auto give_to_nouveau = [&](FakeGpu& gpu) {
    std::filesystem::create_symlink(
        "../drivers/nouveau",
        node.files() / ("sys/bus/pci/devices/" + gpu.pci_bus_id() + "/driver"));
    gpu.SetListed(false);
  };
  give_to_nouveau(node.gpu(1));
  MeetGpus(node);
  give_to_nouveau(node.gpu(0));
  node.driver().Fail(nvml::kDriverNotLoaded);
  EXPECT_TRUE(Says(Daemon(node, Impatient()), "unfit: GPU 0: missing\n"));
}

TEST(Inventory, ANodeWhoseOnlyCardsAreBoundToNouveauIsNotCalledFit) {
  FakeNode node;
  node.BindDriver(0, "nouveau");
  node.RemoveLibrary();
  const Daemon daemon(node);
  EXPECT_TRUE(Says(daemon, "cannot tell: the NVIDIA cards at " + node.gpu(0).pci_bus_id() +
                               " are bound to nouveau"));
  EXPECT_THAT(HttpGet(daemon.port(), "/").body, HasSubstr("bound to nouveau"));
  EXPECT_THAT(daemon.Run({"status"}).out, HasSubstr("bound to nouveau"));
}

TEST(Inventory, AContainerWithoutNvidiasRuntimeIsNotCalledFit) {
  FakeNode node;
  node.HideFromContainer(0);
  node.RemoveLibrary();
  EXPECT_TRUE(Says(Daemon(node),
                   "cannot tell: the NVIDIA cards at " + node.gpu(0).pci_bus_id() + " are hidden"));
}

TEST(Inventory, AnOldCardThatTheDriverIgnoresIsToBeSkipped) {
  FakeNode node({.gpus = 2});
  node.MakeTooOld(1);
  const std::string address = node.gpu(1).pci_bus_id();
  EXPECT_TRUE(Says(Daemon(node), "cannot tell: GPU 1 at " + address + ": it seems too old"));
  EXPECT_TRUE(StaysFit(Daemon(node, {.settings = {{"collect.skip_gpus", address}}})));
}

TEST(Inventory, AGpuThatFirstAnswersLateKeepsTheXidThatItHadMeanwhile) {
  FakeNode node({.gpus = 2});
  node.gpu(1).Fail(nvml::kGpuIsLost);
  const Daemon daemon(node);
  ASSERT_TRUE(Says(daemon, "unfit"));
  node.LogXid(node.gpu(1), 119);
  CatchUpWithLog(node, daemon);
  node.gpu(1).Heal();
  ASSERT_TRUE(daemon.Observes(node.gpu(1), 0.5));
  EXPECT_EQ(daemon.Run({"check"}).out, "unfit: GPU 1: xid 119\n");
}

TEST(Inventory, ABoardThatWasMovedIntoTheSlotOfAReplacedOneLeavesNoneMissing) {
  FakeNode node({.gpus = 3});
  MeetGpus(node);
  node.gpu(0).SetText(&Readings::uuid, node.gpu(1).uuid());
  node.gpu(1).SetText(&Readings::uuid, "GPU-new");
  const Daemon daemon(node);
  EXPECT_TRUE(StaysFit(daemon));
  EXPECT_THAT(EventsOf(daemon, "replaced"), SizeIs(1));
}

TEST(Inventory, AGpuThatIsSkippedOrGivenAwayIsNotMissedAndKeepsItsDrain) {
  FakeNode node({.gpus = 3});
  ASSERT_EQ(Daemon(node).Run({"drain", "1", "--reason=noisy"}).status, 0);
  const std::string link =
      node.files() / ("sys/bus/pci/devices/" + node.gpu(2).pci_bus_id() + "/driver");
  std::filesystem::create_symlink("../drivers/vfio-pci", link);
  node.gpu(2).SetListed(false);
  {
    const Daemon daemon(node, {.settings = {{"collect.skip_gpus", node.gpu(1).uuid()}}});
    EXPECT_TRUE(Says(daemon, "fit: 1 GPU\n"));
  }
  EXPECT_TRUE(Says(Daemon(node), "unfit: GPU 1: drained (noisy)\n"));
}

}  // namespace
}  // namespace gputally
