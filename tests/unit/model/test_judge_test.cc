#include "model/boards/test_judge.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gputally {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Result = TestResult::Outcome;

// An H100 in a virtual machine.
TestRun Healthy() {
  TestRun run{.slowest_sm = {{"FP32", 3, 0.999}}};
  run.peaks[Measure::kMemoryRead] = 3352e9;
  run.peaks[Measure::kTrueClock] = 1980e6;
  run.measures[Measure::kMemoryRead] = 3104e9;
  run.measures[Measure::kTrueClock] = 1977e6;
  run.measures[Measure::kTensor] = 640e12;
  run.measures[Measure::kCopyToGpu] = 40e9;
  run.measures[Measure::kPcieLanes] = 16;
  run.measures[Measure::kPcieGeneration] = 5;
  run.measures[Measure::kPowerLimit] = 700;
  return run;
}

TestRun Scaled(Measure measure, double share) {
  TestRun run = Healthy();
  *run.measures[measure] *= share;
  return run;
}

TEST(TestJudge, ATenthBelowATwinPassesAThirdIsWeakAndOverHalfIsBroken) {
  for (const Expectations& expected :
       {Expectations{.twins = Healthy().measures}, Expectations{.past = Healthy().measures}}) {
    EXPECT_EQ(JudgeRun(Scaled(Measure::kTensor, 0.9), expected).outcome, Result::kPassed);
    EXPECT_EQ(JudgeRun(Scaled(Measure::kTensor, 0.67), expected).outcome, Result::kWeak);
    EXPECT_EQ(JudgeRun(Scaled(Measure::kTensor, 0.45), expected).outcome, Result::kBroken);
  }
}

TEST(TestJudge, AloneItIsHeldAgainstItsOwnProperties) {
  EXPECT_EQ(JudgeRun(Healthy(), {}).outcome, Result::kPassed);
  // As a board with GDDR memory and ECC does.
  EXPECT_EQ(JudgeRun(Scaled(Measure::kMemoryRead, 0.75), {}).outcome, Result::kPassed);
  EXPECT_THAT(JudgeRun(Scaled(Measure::kTrueClock, 0.25), {}).findings,
              ElementsAre("true clock: 494 MHz, where it is made for 1980 MHz"));
}

TEST(TestJudge, SlowCopiesAreNeverWorseThanWeak) {
  const TestRun run = Scaled(Measure::kCopyToGpu, 0.01);
  EXPECT_EQ(JudgeRun(run, {}).outcome, Result::kWeak);
  EXPECT_EQ(JudgeRun(run, {.twins = Healthy().measures}).outcome, Result::kWeak);
}

TEST(TestJudge, APowerCapIsNoFailure) {
  TestRun run = Scaled(Measure::kTrueClock, 0.3);
  *run.measures[Measure::kMemoryRead] *= 0.4;
  run.measures[Measure::kPowerLimit] = 200;
  run.was_capped = true;
  EXPECT_EQ(JudgeRun(run, {.twins = run.measures, .past = Healthy().measures}).outcome,
            Result::kPassed);
  EXPECT_EQ(JudgeRun(run, {.twins = Healthy().measures}).outcome, Result::kWeak);
}

TEST(TestJudge, ACapExcusesNoSlowMemoryAtTheFullClock) {
  TestRun run = Scaled(Measure::kMemoryRead, 0.4);
  run.was_capped = true;
  EXPECT_EQ(JudgeRun(run, {}).outcome, Result::kBroken);
}

TEST(TestJudge, ASharedGpuIsJudgedOnlyByItsAnswers) {
  TestRun run = Scaled(Measure::kMemoryRead, 0.4);
  run.was_shared = true;
  run.skipped = {"somebody came"};
  EXPECT_EQ(JudgeRun(run, {}).outcome, Result::kUntested);
  run.wrong = {"a wrong word"};
  EXPECT_EQ(JudgeRun(run, {}).outcome, Result::kWrong);
}

TEST(TestJudge, BrokenCountsOnlyTwiceAndWrongAtOnce) {
  const auto confirmed = [](Result first, Result second) {
    return Confirmed({first}, {second}, "").outcome;
  };
  EXPECT_EQ(confirmed(Result::kBroken, Result::kBroken), Result::kBroken);
  EXPECT_EQ(confirmed(Result::kWeak, Result::kBroken), Result::kWeak);
  EXPECT_EQ(confirmed(Result::kBroken, Result::kPassed), Result::kPassed);
  EXPECT_EQ(confirmed(Result::kBroken, Result::kUntested), Result::kUntested);
  EXPECT_EQ(confirmed(Result::kWeak, Result::kWrong), Result::kWrong);
  EXPECT_EQ(Confirmed({Result::kBroken}, {Result::kUntested}, "it hung").outcome, Result::kWeak);
}

TEST(TestJudge, OnlyPairsOnNvLinkAreHeldAgainstEachOther) {
  const std::vector<PeerCopy> copies = {
      {0, 1, true, 120e9}, {1, 2, true, 120e9}, {2, 3, true, 360e9}, {3, 0, false, 9e9}};
  for (int gpu = 0; gpu < 4; ++gpu) {
    TestRun run;
    AddPeerCopies(copies, gpu, run);
    EXPECT_EQ(run.weak.size(), gpu == 1 ? 2 : 0) << gpu;
    EXPECT_THAT(run.wrong, IsEmpty());
  }
}

}  // namespace
}  // namespace gputally
