#include "sources/allocations/slurm_jobs.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sources/host/program.h"

namespace gputally::slurm {
namespace {

using namespace std::chrono_literals;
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
      jobs.Answered(question, {{.user = "ada", .slurm_job = question.id}, {{gpu}}});
    }
    return asked;
  }

  Jobs jobs;
  Time now{1h};
};

TEST_F(SlurmJobs, AJobIsAskedAboutOnceAndHoldsItsGpuUntilItsCgroupGoes) {
  See({});
  See({{"7", 100}});
  const Time start = now - 2s;
  EXPECT_EQ(AnswerAll(), 1);
  for (int i = 0; i < 1000; ++i) {
    See({{"7", 100}});
    ASSERT_EQ(AnswerAll(), 0);
    ASSERT_EQ(jobs.TakeAllocations().at(0).end, Time::max());
  }
  See({});
  const Allocation last = jobs.TakeAllocations().at(0);
  EXPECT_EQ(last.start, start);
  EXPECT_EQ(last.end, now - 2s);
  EXPECT_THAT(jobs.TakeAllocations(), IsEmpty());
}

TEST_F(SlurmJobs, ARequeuedJobIsAskedAboutAgain) {
  See({{"7", 100}});
  AnswerAll("slurm-0");
  See({{"7", 200}});
  EXPECT_EQ(AnswerAll("slurm-1"), 1);
  jobs.TakeAllocations();
  const std::vector<Allocation> allocations = jobs.TakeAllocations();
  ASSERT_EQ(allocations.size(), 1U);
  EXPECT_EQ(allocations[0].gpu, "slurm-1");
}

TEST_F(SlurmJobs, ACgroupThatComesWithEachStepDoesNotMakeUsPoll) {
  int asked = 0;
  for (uint64_t step = 1; step <= 500; ++step) {
    See({{"7", step}});
    asked += AnswerAll();
    ASSERT_EQ(jobs.TakeAllocations().back().end, Time::max());
  }
  EXPECT_EQ(asked, 3);
}

TEST_F(SlurmJobs, RetriesGrowRarerAndAreSpreadOut) {
  const JobCgroups many = {{"1", 1}, {"2", 2}, {"3", 3}};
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
  See({{"7", 100}});
  See({});
  EXPECT_EQ(AnswerAll(), 1);
  const Allocation allocation = jobs.TakeAllocations().at(0);
  EXPECT_EQ(allocation.end - *allocation.start, 2s);
}

TEST_F(SlurmJobs, ALeftOverCgroupHoldsNothingAndAHiddenJobIsNotAskedAboutAgain) {
  See({{"7", 100}, {"8", 101}});
  jobs.Answered({"7", 100}, {.gpus = {{"slurm-0"}}, .over = true});
  jobs.Refused({"8", 101}, "hidden", now);
  EXPECT_THAT(jobs.TakeAllocations(), IsEmpty());
  EXPECT_EQ(jobs.Failure(now), "job 8: hidden");
  See({{"7", 100}, {"8", 101}}, 1h);
  EXPECT_EQ(AnswerAll(), 0);
  EXPECT_EQ(jobs.Failure(now), "");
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
