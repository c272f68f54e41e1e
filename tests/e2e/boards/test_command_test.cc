// What `gputally test` finds, on the fake CUDA driver, and what that does to the verdict.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "support.h"
#include "support/http_client.h"

namespace gputally {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::Eq;
using testing::HasSubstr;

std::vector<std::string> ResultsIn(const Outcome& outcome) {
  std::vector<std::string> results;
  const json all = json::parse(outcome.out);
  for (const json& gpu : all.at("gpus")) results.push_back(gpu.at("result"));
  return results;
}

TEST(GpuTest, SoundGpusPassAndTheResultShowsEverywhere) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  const Outcome outcome = RunTest(TestCall(node, "", {"--json"}));
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(ResultsIn(outcome), ElementsAre("passed", "passed"));
  const json gpu = json::parse(outcome.out).at("gpus").at(1);
  EXPECT_GE(gpu.at("covered_bytes").get<double>(),
            0.95 * gpu.at("memory_total_bytes").get<double>());
  EXPECT_NEAR(gpu.at("measures").at("peer_copy").get<double>(), 360e9, 1e9);

  EXPECT_TRUE(daemon.Eventually(kTestResult, {node.gpu(1), {{"result", "passed"}}}, Eq(1)));
  EXPECT_NEAR(*daemon.Value("gputally_gpu_test_clock_hertz", node.gpu(0)), 1.98e9, 1e6);
  EXPECT_THAT(daemon.Run({"status"}).out, HasSubstr(": passed 20"));
  EXPECT_THAT(daemon.Run({"boards"}).out, HasSubstr("passed 20"));
  EXPECT_THAT(HttpGet(daemon.port(), "/").body, HasSubstr("Last test: passed"));

  // The copies take turns.
  const std::string log = ReadFile(node.files() / "cuda/log").value();
  std::vector<std::string_view> copiers;
  for (const std::string_view line : Split(log, "\n")) {
    if (line.ends_with(" copies") && (copiers.empty() || copiers.back() != line))
      copiers.push_back(line);
  }
  EXPECT_EQ(copiers.size(), 2);
}

TEST(GpuTest, FindsAndNamesEachWrongAnswerWithNoDaemon) {
  const FakeNode node;
  for (const auto& [fault, finding] :
       {std::pair("stuck_bit", "memory has 1 wrong word, with bits 0x4 flipped at byte 0x1000"),
        {"bad_fp64", "SM 77 gives wrong FP64 answers for huge numbers"},
        {"bad_tensor", "SM 77 gives wrong tensor answers"},
        {"all_sms_bad", "SM 0 and 131 more give wrong FP32 answers"}}) {
    const Outcome outcome = RunTest(TestCall(node, fault));
    EXPECT_THAT(outcome, Ends(1, finding));
    EXPECT_THAT(outcome.err, HasSubstr("no daemon runs, so this is not recorded"));
  }
}

TEST(GpuTest, APlantedFaultIsFoundAndNeverRecorded) {
  const FakeNode node;
  const Daemon daemon(node);
  for (const auto& [fault, finding] :
       {std::pair("memory", "memory has 1 wrong word, with bits 0x10"),
        {"sm", "SM 1 gives wrong FP32 answers"},
        {"slow-sm", "SM 1 does FP32 work at 33% of the others' speed"},
        {"copy", "a copy to the GPU has 1 wrong word"}}) {
    EXPECT_THAT(RunTest(TestCall(node, "", {"--plant", fault})), Ends(1, finding));
  }
  EXPECT_TRUE(StaysFit(daemon));
  EXPECT_FALSE(daemon.Page().Has(kTestResult));
}

TEST(GpuTest, OnlyClearFaultEndsAWrongAnswer) {
  FakeNode node;
  {
    const Daemon daemon(node);
    ASSERT_THAT(RunTest(TestCall(node, "bad_integer")), Ends(1, "failed"));
    EXPECT_THAT(daemon.Run({"check"}).out, HasSubstr("unfit: GPU 0: test_wrong (SM 77 gives"));
    EXPECT_THAT(RunTest(TestCall(node)), Ends(0, "passed"));
  }
  node.Reboot();
  const Daemon daemon(node);
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0: test_wrong"));
  ASSERT_EQ(daemon.Run({"clear-fault", "0"}).status, 0);
  EXPECT_TRUE(StaysFit(daemon));
}

TEST(GpuTest, UnderHalfItsSpeedIsAFaultUntilATestPasses) {
  const FakeNode node;
  const Daemon daemon(node);
  ASSERT_THAT(RunTest(TestCall(node, "slow_memory")),
              Ends(1, "memory reads: 1006 GB/s, where it is made for 3352 GB/s"));
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0: test_failed"));
  EXPECT_THAT(RunTest(TestCall(node, "not_ready")),
              Ends(2, "CUDA does not start: cudaErrorSystemNotReady"));
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0: test_failed"));
  EXPECT_THAT(RunTest(TestCall(node)), Ends(0, "passed"));
  EXPECT_TRUE(StaysFit(daemon));
}

TEST(GpuTest, AHangMustBeSeenTwice) {
  const FakeNode node;
  const Daemon daemon(node);
  const DaemonOptions impatient{.settings = {{"collect.timeout", "5s"}}};
  EXPECT_THAT(RunTest(TestCall(node, "hang_once", {}, impatient)),
              Ends(1, "at the first try, it hung in the memory part"));
  EXPECT_TRUE(Says(daemon, "fit: 1 GPU; GPU 0: weak (test)"));
  EXPECT_THAT(RunTest(TestCall(node, "hang", {}, impatient)), Ends(1, "failed"));
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0: test_failed (it hung in the memory part)"));
}

TEST(GpuTest, OneGpusTroubleLeavesTheOthersTested) {
  FakeNode node({.gpus = 5});
  node.gpu(3).AddInstance(1, "1g.10gb", 10 * kGiB);
  const Daemon daemon(node);
  const Outcome outcome = RunTest(TestCall(
      node,
      On(node.gpu(0), "crash") + On(node.gpu(1), "ecc_error") + On(node.gpu(4), "little_memory"),
      {"--json"}));
  EXPECT_THAT(ResultsIn(outcome), ElementsAre("could_not_test", "failed", "passed",
                                              "could_not_test", "could_not_test"));
  for (const char* finding : {"was ended by a signal", "broke down with cudaErrorECCUncorrectable",
                              "it is in MIG mode", "MiB of free memory could be taken"})
    EXPECT_THAT(outcome.out, HasSubstr(finding));
  EXPECT_TRUE(Says(daemon,
                   "unfit: GPU 1: test_failed (it broke down with "
                   "cudaErrorECCUncorrectable in the memory part)\n"));
}

TEST(GpuTest, ABadPeerCopyIsHeldAgainstTheGpuThatAllSuchCopiesShare) {
  FakeNode node({.gpus = 3});
  const Outcome outcome = RunTest(TestCall(node, On(node.gpu(1), "bad_peer"), {"--json"}));
  EXPECT_THAT(ResultsIn(outcome), ElementsAre("passed", "failed", "passed"));
  EXPECT_THAT(outcome.out, HasSubstr("a copy from GPU 0 to GPU 1 has 1 wrong word"));
}

TEST(GpuTest, AGpuThatBreaksPeerCopiesDoesNotFailItsNeighbour) {
  FakeNode node({.gpus = 3});
  EXPECT_THAT(ResultsIn(RunTest(TestCall(node, On(node.gpu(1), "peer_error"), {"--json"}))),
              ElementsAre("weak", "failed", "could_not_test"));
}

TEST(GpuTest, AcceptingAWeaknessExcusesNoFailure) {
  FakeNode node;
  const Daemon daemon(node);
  ASSERT_THAT(RunTest(TestCall(node)), Ends(0, "passed"));
  ASSERT_THAT(RunTest(TestCall(node, "slow_link")), Ends(1, "weak"));
  ASSERT_THAT(RunTest(TestCall(node, "slow_memory")), Ends(1, "failed"));
  ASSERT_EQ(daemon.Run({"clear-fault", "--weak", "all"}).status, 0);
  EXPECT_THAT(RunTest(TestCall(node, "slow_memory")), Ends(1, "failed"));
}

TEST(GpuTest, AWrongAnswerIsRecordedThoughTheTestIsInterrupted) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  Process test(
      TestCall(node, On(node.gpu(0), "bad_fp32") + On(node.gpu(1), "gate"), {"--for", "1h"}));
  ASSERT_TRUE(Eventually([&] { return test.err().find(" wrong") != std::string::npos; }));
  test.Signal(SIGTERM);
  EXPECT_EQ(test.Wait(), 1);
  EXPECT_THAT(test.out(), HasSubstr("GPU 1: the test was interrupted"));
  EXPECT_TRUE(Says(daemon, "unfit: GPU 0: test_wrong"));
}

TEST(GpuTest, BelowATwinsLastTestIsWeakAndDrainsNothing) {
  FakeNode node({.gpus = 2});
  const Daemon daemon(node);
  ASSERT_EQ(RunTest(TestCall(node, "", {"--gpu", "0"})).status, 0);
  const std::string serial = node.gpu(1).readings().serial;
  EXPECT_THAT(RunTest(TestCall(node, "slow_link tired", {"--gpu", serial})),
              Ends(1, "copies to the GPU: 12 GB/s, where a twin has 52 GB/s"));
  EXPECT_TRUE(daemon.Eventually(kWeak, {node.gpu(1), {{"reason", "test"}}}, Eq(1)));
  EXPECT_THAT(daemon.Run({"check"}), Prints("fit: 2 GPUs; GPU 1: weak (test)"));
  EXPECT_THAT(daemon.Run({"check", "--strict"}), Ends(1, "unfit: GPU 1: weak (test)"));

  ASSERT_EQ(daemon.Run({"clear-fault", "--weak", "1"}).status, 0);
  EXPECT_THAT(RunTest(TestCall(node, "slow_link tired", {"--gpu", serial})), Ends(0, "passed"));
}

TEST(GpuTest, ALongTestTellsOfHeatAndOfNewEccErrors) {
  FakeNode node;
  node.gpu(0).Set(&Readings::clock_event_reasons, nvml::kReasonSwThermal);
  node.gpu(0).SetTemperature(88);
  const Outcome hot = RunTest(TestCall(node, "", {"--for", "2s"}));
  EXPECT_THAT(hot, Ends(1, "heat or the power brake slowed it for 100% of the time"));
  EXPECT_THAT(hot.out, HasSubstr("88 C"));

  std::filesystem::remove(node.files() / "cuda/log");
  Process test(TestCall(node, "", {"--for", "10s"}));
  ASSERT_TRUE(Eventually([&] { return ReadFile(node.files() / "cuda/log").has_value(); }));
  node.gpu(0).Update([](Readings& readings) { readings.ecc_errors[1][nvml::kEccVolatile] = 2; });
  EXPECT_EQ(test.Wait(std::chrono::minutes(3)), 1);
  EXPECT_THAT(test.out(), HasSubstr("2 new errors that ECC could not correct"));
}

}  // namespace
}  // namespace gputally
