// Xids from NVML and from the kernel log.

#include <gmock/gmock.h>

#include <string>

#include "e2e/verdict/support.h"
#include "support/spelling.h"

namespace gputally {
namespace {

using testing::Eq;
using testing::SizeIs;

constexpr char kEvents[] = "gputally_gpu_xid_events_total";

class Xids : public testing::Test {
 protected:
  FakeNode node{{.gpus = 2}};
  FakeGpu& gpu = node.gpu(1);
};

TEST_F(Xids, OneThatOnlyTheLogReportsIsAFaultThatNamesWhoWasThere) {
  node.AddProcess({.pid = 100, .uid = kAda, .cgroup = InJob(501)});
  gpu.AddProcess({.pid = 100});
  const Daemon daemon(node);
  ASSERT_TRUE(daemon.Eventually("gputally_owner_processes", gpu, Eq(1)));
  EXPECT_EQ(daemon.Value(kEvents, {gpu, {{"cause", "hardware"}}}), 0);
  node.LogXid(gpu, 119);
  ASSERT_TRUE(Says(daemon, "unfit: GPU 1: xid 119\n"));
  node.EndProcess(100);
  EXPECT_TRUE(daemon.Eventually(kEvents, {gpu, {{"cause", "hardware"}}}, Eq(1)));
  const nlohmann::json event = EventsOf(daemon, "xid").at(0);
  EXPECT_EQ(event.at("code"), 119);
  EXPECT_EQ(event.at("uuid"), gpu.uuid());
  EXPECT_EQ(event.at("owners").at(0).at("slurm_job"), "501");
  EXPECT_THAT(daemon.log(), testing::ContainsRegex("Xid 119: [^\n]*on it: 61200 slurm_job=501"));
}

TEST_F(Xids, OneThatBothReportCountsOnceInEitherOrder) {
  const Daemon daemon(node);
  RaiseByNvml(gpu, 31);
  ASSERT_TRUE(daemon.Eventually(kXids, {{"xid", "31"}}, Eq(1)));
  for (const unsigned xid : {31, 31, 79}) node.LogXid(gpu, xid);
  node.LogKernel("NVRM: GPU " + gpu.pci_bus_id() + ": GPU has fallen off the bus.");
  CatchUpWithLog(node, daemon);
  for (const unsigned xid : {31, 79, 79, 79, 43}) gpu.RaiseXid(xid);
  ASSERT_TRUE(daemon.Eventually(kXids, {{"xid", "43"}}, Eq(1)));
  EXPECT_EQ(daemon.Value(kXids, {{"xid", "31"}}), 2);
  EXPECT_EQ(daemon.Value(kXids, {{"xid", "79"}}), 1);
}

TEST_F(Xids, OneFromWhileGputallyWasStoppedIsFoundAndAReplayRevivesNothing) {
  ASSERT_TRUE(StaysFit(Daemon(node)));
  node.LogXid(gpu, 119);
  Daemon first(node);
  EXPECT_EQ(first.Run({"check"}).out, "unfit: GPU 1: xid 119\n");
  ASSERT_EQ(first.Run({"clear-fault", "1"}).status, 0);
  first.Stop(SIGKILL);
  const Daemon second(node);
  CatchUpWithLog(node, second);
  EXPECT_TRUE(StaysFit(second));
  EXPECT_FALSE(second.Page().Has(kXids, {{"xid", "119"}}));
  EXPECT_THAT(EventsOf(second, "fault"), SizeIs(1));
}

TEST_F(Xids, AFloodCrowdsOutNoneAndYieldsFewEvents) {
  node.LogXid(gpu, 119);
  for (int i = 0; i < 11'000; ++i) node.LogXid(node.gpu(0), 13);
  const Daemon daemon(node);
  EXPECT_TRUE(daemon.Eventually(kXids, {{"xid", "13"}}, Eq(11'000)));
  EXPECT_TRUE(Says(daemon, "unfit: GPU 1: xid 119\n"));
  EXPECT_THAT(EventsOf(daemon, "xid"), SizeIs(testing::Le(3)));
}

TEST_F(Xids, OnlyTheKernelsOwnRecordsCount) {
  const Daemon daemon(node);
  const std::string forged =
      "NVRM: Xid (PCI:" + gpu.pci_bus_id().substr(0, 10) + "): 119, pid=1, x";
  node.LogKernel(forged, 12);
  node.LogKernel("python[1]: segfault in " + forged);
  CatchUpWithLog(node, daemon);
  EXPECT_TRUE(StaysFit(daemon));
  node.LogKernel(forged);
  EXPECT_TRUE(Says(daemon, "unfit"));
}

TEST_F(Xids, SeverityComesFromTheLogOrFromTheRecoveryAction) {
  const Daemon daemon(node);
  for (const unsigned xid : {47, 65, 73, 142, 144}) RaiseByNvml(node.gpu(0), xid);
  node.LogXid(gpu, 145, "RLW_RXPIPE Nonfatal XC0 i0 Link 00 (0x1 0x0 0x0 0x0 0x0 0x0)");
  CatchUpWithLog(node, daemon);
  ASSERT_TRUE(daemon.Eventually(kXids, {{"xid", "144"}}, Eq(1)));
  ASSERT_EQ(daemon.Value(kXids, {{"xid", "145"}}), 1);
  EXPECT_TRUE(StaysFit(daemon));
  node.LogXid(gpu, 145, "RLW_RXPIPE Fatal XC0 i0 Link 00 (0x1 0x0 0x0 0x0 0x0 0x0)");
  EXPECT_TRUE(Says(daemon, "unfit: GPU 1: xid 145\n"));
  node.gpu(0).SetField(nvml::kFieldRecoveryAction, 1);
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0: xid 144, recovery_action;"));
}

TEST_F(Xids, TheSettingsOverruleTheTable) {
  const Daemon daemon(node, {.config = "health: {ignore_xids: [119], fault_xids: [31]}"});
  node.LogXid(gpu, 119);
  ASSERT_TRUE(daemon.Eventually(kXids, {{"xid", "119"}}, Eq(1)));
  EXPECT_TRUE(StaysFit(daemon));
  node.LogXid(gpu, 31);
  EXPECT_TRUE(Says(daemon, "unfit: GPU 1: xid 31\n"));
}

TEST_F(Xids, AFatalSwitchErrorMakesEveryGpuUnfit) {
  const Daemon daemon(node);
  node.LogKernel(
      "nvidia-nvswitch0: SXid (PCI:0000:09:00.0): 12028, Non-fatal, Link 32 egress error");
  ASSERT_TRUE(
      daemon.Eventually("gputally_nvswitch_errors_total", {{"severity", "nonfatal"}}, Eq(1)));
  EXPECT_TRUE(StaysFit(daemon));
  node.LogKernel("nvidia-nvswitch0: SXid (PCI:0000:09:00.0): 20034, Fatal, Link 30 LTSSM Fault Up");
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0,1: sxid 20034"));
  ASSERT_EQ(daemon.Run({"clear-fault", "all"}).status, 0);
  EXPECT_TRUE(StaysFit(daemon));
}

TEST_F(Xids, ALogThatCannotBeReadIsMentionedOnce) {
  const Daemon daemon(node, {.settings = {{"path.kmsg", node.files() / "none"}}});
  ASSERT_TRUE(daemon.Observes(gpu, 1));
  EXPECT_EQ(daemon.Value("gputally_source_up", {{"source", "kernel_log"}}), 0);
  EXPECT_EQ(daemon.LogLines("Xid 119"), 1);
  EXPECT_TRUE(StaysFit(daemon));
}

}  // namespace
}  // namespace gputally
