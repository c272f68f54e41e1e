#include "sources/allocations/slurm_jobs.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sources/host/program.h"

namespace gputally::slurm {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

struct SlurmJobs : testing::Test {
  void See(const JobCgroups& cgroups, Duration later = 4s) { jobs.See(cgroups, now += later); }

  // Returns how many questions there were.
  int AnswerAll(const std::string& gpu = "slurm-0") {
    int asked = 0;
    for (; jobs.Next(now); ++asked) {
      const Jobs::Question question = *jobs.Next(now);
      jobs.Answered(question, {{.user = "ada", .slurm_job = question.id}, {{gpu}}}, moment());
    }
    return asked;
  }

  // The wall clock reads what the steady one does.
  static WallTime Wall(Time time) {
    return WallTime(std::chrono::floor<Duration>(time.time_since_epoch()));
  }
  Moment moment() const { return {now, Wall(now)}; }

  // Answers the one question that is due, which must be about that job.
  void Tell(const std::string& id, Answer answer) {
    const std::optional<Jobs::Question> question = jobs.Next(now);
    ASSERT_TRUE(question && question->id == id);
    answer.owner = {.user = "ada", .slurm_job = id};
    jobs.Answered(*question, std::move(answer), moment());
    ASSERT_FALSE(jobs.Next(now));
  }

  Jobs jobs;
  Time now{1h};
};

TEST_F(SlurmJobs, AJobIsAskedAboutOnceAndHoldsItsGpuUntilItsCgroupGoes) {
  See({});
  See({{"7", {100}}});
  const Time start = now - 2s;
  EXPECT_EQ(AnswerAll(), 1);
  for (int i = 0; i < 1000; ++i) {
    See({{"7", {100}}});
    ASSERT_EQ(AnswerAll(), 0);
    ASSERT_EQ(jobs.TakeAllocations().at(0).end, Time::max());
  }
  See({});
  const Allocation last = jobs.TakeAllocations().at(0);
  EXPECT_EQ(last.start, start);
  EXPECT_EQ(last.end, now - 2s);
  EXPECT_THAT(jobs.TakeAllocations(), IsEmpty());
}

TEST_F(SlurmJobs, AJobWhoseSlurmstepdHangsEndsBySlurmsWordAndByNoOther) {
  const JobCgroups cgroups = {{"7", {100}}};
  See(cgroups);
  Tell("7", {.gpus = {{"slurm-0"}}, .start = Wall(now)});
  See(cgroups, Jobs::kStepRecheck);
  Tell("7", {.gpus = {{"slurm-0"}}, .start = Wall(now)});
  See(cgroups, Jobs::kStepRecheck);
  jobs.Refused(jobs.Next(now).value(), "hidden", moment());
  EXPECT_EQ(jobs.TakeAllocations().at(0).end, Time::max());
  See(cgroups, Jobs::kStepRecheck);
  Tell("7", {.over = true, .end = Wall(now - 1min)});
  EXPECT_LE(jobs.TakeAllocations().at(0).end, now);
  See(cgroups, Jobs::kStepRecheck);
  EXPECT_EQ(AnswerAll(), 0);
}

TEST_F(SlurmJobs, AJobThatNeverHasACgroupIsBilledFromSlurmsStartToItsEnd) {
  See({});
  const Time start = now - 2min;
  EXPECT_FALSE(jobs.IsGiven("slurm-0"));
  jobs.SeeListed("7", now);
  Tell("7", {.gpus = {{"slurm-0"}}, .start = Wall(start)});
  EXPECT_TRUE(jobs.IsGiven("slurm-0"));
  EXPECT_THAT(jobs.Holders(), ElementsAre("ada"));
  const Allocation first = jobs.TakeAllocations().at(0);
  EXPECT_EQ(first.start, start);
  See({}, 1min);
  jobs.SeeListed("7", now);
  Tell("7", {.over = true, .start = Wall(start), .end = Wall(now - 10s)});
  const Allocation rest = jobs.TakeAllocations().at(0);
  EXPECT_EQ(rest.start, first.end);
  EXPECT_EQ(rest.end, now - 10s);
  EXPECT_FALSE(jobs.IsGiven("slurm-0"));
  EXPECT_THAT(jobs.Holders(), IsEmpty());
}

TEST_F(SlurmJobs, ANewJobShowsThatTheControllerIsBack) {
  See({{"7", {100}}});
  for (int i = 0; i < 10; ++i) jobs.Failed({"7", 100}, "no controller", 1, now);
  See({{"7", {100}}});
  EXPECT_FALSE(jobs.Next(now));
  See({{"7", {100}}, {"8", {101}}});
  EXPECT_EQ(AnswerAll(), 2);
}

TEST_F(SlurmJobs, ARequeuedJobIsAskedAboutAgain) {
  See({{"7", {100}}});
  AnswerAll("slurm-0");
  See({{"7", {200}}});
  EXPECT_EQ(AnswerAll("slurm-1"), 1);
  jobs.TakeAllocations();
  const std::vector<Allocation> allocations = jobs.TakeAllocations();
  ASSERT_EQ(allocations.size(), 1U);
  EXPECT_EQ(allocations[0].gpu, "slurm-1");
}

TEST_F(SlurmJobs, ACgroupThatComesWithEachStepDoesNotMakeUsPoll) {
  now += 24h;
  int asked = 0;
  for (uint64_t step = 1; step <= 500; ++step) {
    See({{"7", {step}}});
    asked += AnswerAll();
    ASSERT_EQ(jobs.TakeAllocations().back().end, Time::max());
  }
  EXPECT_EQ(asked, 3);
}

TEST_F(SlurmJobs, RetriesGrowRarerAndAreSpreadOut) {
  const JobCgroups many = {{"1", {1}}, {"2", {2}}, {"3", {3}}};
  const auto tries_in_an_hour = [&](double chance) {
    jobs = {};
    int tries = 0;
    for (int second = 0; second < 3600; ++second) {
      See(many, 1s);
      for (; jobs.Next(now); ++tries) jobs.Failed(*jobs.Next(now), "no controller", chance, now);
    }
    return tries;
  };
  EXPECT_THAT(tries_in_an_hour(0), testing::AllOf(testing::Ge(28), testing::Le(33)));
  EXPECT_THAT(tries_in_an_hour(1), testing::AllOf(testing::Ge(13), testing::Le(17)));
  EXPECT_EQ(jobs.Failure(now), "no controller");
  See(many, 10min);
  EXPECT_EQ(AnswerAll(), 3);
  EXPECT_EQ(jobs.Failure(now), "");
}

TEST_F(SlurmJobs, AJobThatEndedBeforeTheAnswerIsStillBilled) {
  See({{"7", {100}}});
  See({});
  EXPECT_EQ(AnswerAll(), 1);
  const Allocation allocation = jobs.TakeAllocations().at(0);
  EXPECT_EQ(allocation.end - *allocation.start, 2s);
}

TEST_F(SlurmJobs, ALeftOverCgroupHoldsNothingAndAHiddenJobIsNotAskedAboutAgain) {
  See({{"7", {100}}, {"8", {101}}});
  jobs.Answered({"7", 100}, {.gpus = {{"slurm-0"}}, .over = true}, moment());
  jobs.Refused({"8", 101}, "hidden", moment());
  EXPECT_THAT(jobs.TakeAllocations(), IsEmpty());
  EXPECT_EQ(jobs.Failure(now), "job 8: hidden");
  See({{"7", {100}}, {"8", {101}}}, 1h);
  EXPECT_EQ(AnswerAll(), 0);
  EXPECT_EQ(jobs.Failure(now), "job 8: hidden");
  EXPECT_THAT(jobs.Untold(Time::min()), ElementsAre("8"));
  See({{"7", {100}}});
  EXPECT_EQ(jobs.Failure(now), "");
  EXPECT_THAT(jobs.Untold(now), IsEmpty());
}

TEST_F(SlurmJobs, AJobEndsWhenItsLastStepLeavesACgroupThatStays) {
  for (const Content left : {Content::kNothing, Content::kProcesses}) {
    jobs = {};
    See({{"7", {100}}});
    Tell("7", {.gpus = {{"slurm-0"}}, .start = Wall(now)});
    const WallTime start = Wall(now);
    See({{"7", {100, left}}});
    const Time end = now - 2s;
    EXPECT_EQ(jobs.TakeAllocations().at(0).end, end);

    See({{"7", {100, left}}}, Jobs::kFirstRecheck);
    Tell("7", {.over = true, .start = start, .end = Wall(end)});
    See({{"7", {100, left}}}, 24h);
    See({{"7", {100, left}}}, 24h);
    EXPECT_EQ(AnswerAll(), 0);
    EXPECT_THAT(jobs.TakeAllocations(), IsEmpty());
  }
}

TEST_F(SlurmJobs, AJobWhoseGpuGoesToTheNextIsOverUnlessBothHaveShards) {
  for (const bool shared : {false, true}) {
    jobs = {};
    See({{"7", {100}}});
    Tell("7", {.gpus = {{"slurm-0", "", shared}, {"slurm-1", "", shared}}, .start = Wall(now)});
    See({{"7", {100}}, {"8", {101}}});
    Tell("8", {.gpus = {{"slurm-1", "", shared}}, .start = Wall(now)});
    const std::vector<Allocation> all = jobs.TakeAllocations();
    ASSERT_EQ(all.size(), 3U);
    EXPECT_EQ(all[0].end, shared ? Time::max() : all[2].start);
    EXPECT_EQ(all[1].end, all[0].end);
    EXPECT_EQ(all[2].end, Time::max());
    See({{"7", {100}}, {"8", {101}}}, 1h);
    EXPECT_EQ(AnswerAll(), 0);
    EXPECT_EQ(jobs.TakeAllocations().size(), shared ? 3U : 1U);
  }
}

TEST_F(SlurmJobs, ACgroupWithOnlyProcessesAtTheFirstLookEndsBySlurmsWord) {
  const JobCgroups stuck = {{"7", {100, Content::kProcesses}}};
  See(stuck);
  const WallTime start = Wall(now - 1h);
  Tell("7", {.gpus = {{"slurm-0"}}, .start = start});
  See(stuck, Jobs::kFirstRecheck);
  Tell("7", {.over = true, .start = start, .end = Wall(now - 3s)});
  EXPECT_EQ(jobs.TakeAllocations().at(0).end, now - 3s);
}

TEST_F(SlurmJobs, AJobHoldsItsGpuBeforeBetweenAndAfterItsSteps) {
  See({});
  const Time start = now - 20s;
  const Answer running = {.gpus = {{"slurm-0"}}, .start = Wall(start)};
  Time billed_until = start;
  const auto goes_on_until = [&](Time end) {
    const Allocation allocation = jobs.TakeAllocations().at(0);
    EXPECT_EQ(allocation.start, billed_until);
    EXPECT_EQ(allocation.end, end);
    billed_until = end;
  };
  for (const uint64_t step : {100, 101}) {
    See({{"7", {.inode = step, .lasts = false}}});
    Tell("7", running);
    See({});
    goes_on_until(now - 2s);
    See({}, Jobs::kFirstRecheck);
    Tell("7", running);
    goes_on_until(now);
  }
  See({}, 2 * Jobs::kFirstRecheck);
  Tell("7", {.over = true, .start = Wall(start), .end = Wall(now - 7s)});
  goes_on_until(now - 7s);
  See({}, Jobs::kLastRecheck);
  EXPECT_EQ(AnswerAll(), 0);
}

TEST_F(SlurmJobs, AJobAtTheFirstLookStartsWithItsOldestStepOrElseBySlurmsWord) {
  const Time began = now - 10min;
  See({{"7", {.inode = 100, .began = began}}});
  Tell("7", {.gpus = {{"slurm-0"}}, .start = Wall(began - 4min)});
  EXPECT_EQ(jobs.TakeAllocations().at(0).start, began);

  jobs = {};
  See({{"7", {100}}});
  Tell("7", {.gpus = {{"slurm-0"}}, .start = Wall(began)});
  EXPECT_EQ(jobs.TakeAllocations().at(0).start, began);
}

TEST_F(SlurmJobs, AJobIsAwaitedUntilSlurmAnswersAndIsBilledAfterALongOutage) {
  See({});
  See({{"7", {100}}});
  const Time seen = now;
  jobs.Failed({"7", 100}, "no controller", 0, now);
  EXPECT_THAT(jobs.Untold(seen - 1s), IsEmpty());
  EXPECT_THAT(jobs.Untold(seen), ElementsAre("7"));
  See({});
  See({}, 30min);
  EXPECT_THAT(jobs.Unanswered(), ElementsAre("7"));
  EXPECT_EQ(AnswerAll(), 1);
  EXPECT_THAT(jobs.Unanswered(), IsEmpty());
  EXPECT_EQ(jobs.TakeAllocations().at(0).end, seen + 2s);
}

TEST(Program, GivesItsOutputOrItsComplaint) {
  EXPECT_EQ(RunProgram({"sh", "-c", "echo $HOME; echo noise >&2"}, {"HOME=there"}, 1min),
            "there\n");
  const auto fails = [](const std::vector<std::string>& arguments, Duration limit,
                        const char* text) {
    EXPECT_THAT([&] { RunProgram(arguments, {}, limit); },
                ThrowsMessage<std::runtime_error>(HasSubstr(text)));
  };
  fails({"sh", "-c", "echo sorry >&2; exit 1"}, 1min, "sh failed: sorry");
  fails({"no-such-program"}, 1min, "cannot run no-such-program: No such file");
  fails({"sleep", "1000"}, 50ms, "sleep gave no answer within 50ms");
}

}  // namespace
}  // namespace gputally::slurm
