// `gputally check`, and the faults that readings show.

#include <gmock/gmock.h>

#include <string>

#include "e2e/verdict/support.h"

namespace gputally {
namespace {

using testing::HasSubstr;

using enum fake::Function;

void ExpectVerdict(const Daemon& daemon, const std::string& line, int status, int nagios,
                   int http) {
  ASSERT_TRUE(Says(daemon, line + "\n"));
  EXPECT_EQ(daemon.Run({"check"}).status, status);
  EXPECT_EQ(daemon.Run({"check", "--nagios"}).status, nagios);
  EXPECT_TRUE(Eventually([&] {
    const HttpReply reply = HttpGet(daemon.port(), "/-/check");
    return reply.status == http && reply.body == line + "\n";
  }));
}

TEST(Check, GivesEachVerdictItsStatus) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  ExpectVerdict(daemon, "fit: 2 GPUs", 0, 0, 200);
  ASSERT_EQ(daemon.Run({"pause"}).status, 0);
  ExpectVerdict(daemon, "cannot tell: paused", 2, 3, 200);
  ASSERT_EQ(daemon.Run({"resume"}).status, 0);
  EXPECT_TRUE(StaysFit(daemon));
  node.gpu(1).Set(&Readings::sram_threshold_exceeded, 1);
  ExpectVerdict(daemon, "unfit: GPU 1: sram_threshold", 1, 2, 503);
  EXPECT_THAT(daemon.Run({"check", "--gpu", node.gpu(0).pci_bus_id()}), Prints("fit: GPU 0"));
  EXPECT_EQ(daemon.Run({"check", "--gpu=7"}).out, "cannot tell: unknown GPU '7'\n");
}

TEST(Check, CannotTellWhenTheDaemonIsFrozenOrGone) {
  const FakeNode node;
  Daemon daemon(node);
  kill(daemon.pid(), SIGSTOP);
  const Outcome frozen = daemon.Run({"check"});
  kill(daemon.pid(), SIGCONT);
  EXPECT_EQ(frozen.out, "cannot tell: the daemon does not answer\n");
  EXPECT_EQ(frozen.status, 2);
  ASSERT_EQ(daemon.Stop(), 0);
  const Outcome gone = daemon.Run({"check", "--nagios"});
  EXPECT_THAT(gone.out, testing::StartsWith("cannot tell: no daemon"));
  EXPECT_EQ(gone.status, 3);
}

TEST(Check, ANodeWithoutGpusIsFitAndOneWithoutItsDriverIsNot) {
  FakeNode bare({.gpus = 0});
  bare.RemoveLibrary();
  EXPECT_TRUE(Says(Daemon(bare), "fit: no GPUs"));
  FakeNode node;
  node.driver().Fail(nvml::kLibRmVersionMismatch);
  EXPECT_TRUE(Says(Daemon(node, Impatient()), "unfit: driver: version_mismatch"));
}

TEST(Check, AnswersWhileEveryCallHangs) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node, Impatient());
  ASSERT_TRUE(AllAreUp(daemon, 2));
  node.driver().Hang();
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0,1: down (driver: hung)"));
  node.driver().Heal();
  EXPECT_TRUE(Says(daemon, "fit"));
}

TEST(Check, ThrottlingIsAFaultOnlyOnceItHasLasted) {
  FakeNode node({.gpus = 2});
  node.gpu(1).Set(&Readings::clock_event_reasons, nvml::kReasonHwThermal);
  const Daemon patient(node, {.settings = {{"collect.interval", "5s"},
                                           {"control.socket", node.files() / "run/other.sock"},
                                           {"state.directory", node.files() / "other"}}});
  EXPECT_EQ(patient.Value(kHealthy, node.gpu(1)), 0);
  EXPECT_TRUE(Says(Daemon(node), "unfit: GPU 1: hw_thermal"));
  EXPECT_TRUE(StaysFit(patient));
}

TEST(Check, AGpuWhoseCallsFailIsUnfitAndOneThatLacksThemIsNot) {
  FakeNode node({.gpus = 2});
  for (const auto call : {kDeviceGetTemperature, kDeviceGetUtilizationRates,
                          kDeviceGetPerformanceState, kDeviceGetTotalEccErrors}) {
    node.gpu(0).Inject(call, Fault::Error(nvml::kUnknown));
    node.gpu(1).Inject(call, Fault::Error(nvml::kNotSupported));
  }
  const Daemon daemon(node);
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0: failing_calls\n"));
  EXPECT_THAT(RunBriefly(daemon), Prints(node.gpu(1).uuid()));
}

TEST(Check, AFabricThatRefusesOrNeverFinishesIsAFault) {
  FakeNode node({.gpus = 3});
  for (FakeGpu& gpu : node.gpus()) gpu.Set(&Readings::fabric_state, gpu.index() == 0 ? 2 : 3);
  node.gpu(1).Set(&Readings::fabric_status, nvml::kUnknown);
  const Daemon daemon(node);
  EXPECT_TRUE(Says(
      daemon,
      "unfit: GPU 0: fabric (it has not finished registering); GPU 1: fabric (it was refused)\n"));
  node.gpu(0).Set(&Readings::fabric_state, 3);
  node.gpu(1).Set(&Readings::fabric_status, 0);
  EXPECT_TRUE(Says(daemon, "fit"));
}

TEST(Check, CudaThatCannotStartIsAFaultAndAnOldDriverIsNot) {
  FakeNode node({.gpus = 2});
  node.SetCudaError("cudaErrorSystemNotReady");
  const Daemon daemon(node);
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0,1: cuda (cudaErrorSystemNotReady)"));
  node.SetCudaError("cudaErrorInsufficientDriver");
  EXPECT_TRUE(Says(daemon, "fit"));
}

void SetLinks(FakeGpu& gpu, unsigned up, unsigned count) {
  gpu.Update([&](Readings& readings) {
    readings.link_count = count;
    for (unsigned link = 0; link < count; ++link) readings.links[link].up = link < up;
  });
}

TEST(Check, LinksThatWereUpAreMissedAcrossARestartAndThoseThatNeverWereAreNot) {
  FakeNode node({.gpus = 3});
  SetLinks(node.gpu(0), 18, 18);
  SetLinks(node.gpu(1), 0, 12);
  SetLinks(node.gpu(2), 12, 18);
  constexpr char kLost[] = "unfit: GPU 0: nvlink_lost (0 of 18)\n";
  {
    const Daemon daemon(node);
    ASSERT_TRUE(StaysFit(daemon));
    SetLinks(node.gpu(0), 0, 18);
    EXPECT_TRUE(Says(daemon, kLost));
  }
  SetLinks(node.gpu(0), 0, 0);
  const Daemon daemon(node);
  EXPECT_EQ(daemon.Run({"check"}).out, kLost);
  EXPECT_EQ(Scrape(RunCommand(GputallyOn(node, {"metrics"})).out).Sum(kHealthy), 2);
  EXPECT_THAT(daemon.Run({"clear-fault", "0"}).out, HasSubstr("cleared nvlink_lost"));
  ASSERT_TRUE(daemon.Observes(node.gpu(0), 2));
  EXPECT_TRUE(StaysFit(daemon));
}

TEST(Drain, IsForOperatorsAndItsReasonStaysText) {
  REQUIRE_ROOT();
  const FakeNode node;
  const Daemon daemon(node);
  EXPECT_THAT(RunCommand(As(kAda, daemon.Client({"drain", "0", "--reason=mine"}))),
              Fails(1, "permission denied"));
  EXPECT_THAT(daemon.Run({"drain", "0", "--reason", " "}), Fails(2, "--reason"));
  EXPECT_THAT(daemon.Run({"drain", "0", "--reason", std::string(201, 'x')}),
              Fails(1, "over 200 bytes"));
  EXPECT_THAT(daemon.Run({"drain", "9", "--reason=x"}), Fails(1, "unknown GPU"));
  ASSERT_EQ(daemon.Run({"drain", "0", "--reason", "<b>\x1b[2J\nfit: all"}).status, 0);
  EXPECT_EQ(RunCommand(As(kAda, daemon.Client({"check"}))).out,
            "unfit: GPU 0: drained (<b>\\x1b[2J fit: all)\n");
  EXPECT_THAT(RunCommand(As(kAda, daemon.Client({"events"}))).out, HasSubstr("<b>\\x1b[2J"));
  EXPECT_TRUE(Eventually(
      [&] { return HttpGet(daemon.port(), "/").body.find("&#60;b&#62;") != std::string::npos; }));
}

TEST(Events, AreChosenByTimeAndGpu) {
  const FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  EXPECT_THAT(daemon.Run({"events"}), Prints("No events."));
  ASSERT_EQ(daemon.Run({"drain", "1", "--reason=noisy"}).status, 0);
  EXPECT_THAT(daemon.Run({"events", "--since=1h", "--gpu=1"}).out, HasSubstr("noisy"));
  EXPECT_THAT(daemon.Run({"events", "--gpu=0"}), Prints("No events."));
  EXPECT_THAT(daemon.Run({"events", "--since=2100-01-01", "--json"}), Prints("[]"));
  EXPECT_THAT(daemon.Run({"events", "--since=01/02/2026"}), Fails(2, "01/02/2026"));
}

}  // namespace
}  // namespace gputally
