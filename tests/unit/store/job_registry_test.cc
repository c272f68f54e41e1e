// Who is billed for a job whose labels come late, or that spans a stop.

#include <gmock/gmock.h>

#include "billing.h"
#include "store/gap_table.h"
#include "store/usage_tables.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

const Owner kProcess{.user = "ada", .slurm_job = "7"};
const Owner kJob{.user = "ada", .slurm_job = "7", .account = "physics"};
const Owner kOtherJob{.user = "bob", .slurm_job = "8", .account = "chem"};

class JobBill : public UsageTest {
 protected:
  // Slurm has answered: these jobs have had the GPU since that many seconds after At(0).
  static void Answer(Biller& biller, const std::vector<std::pair<Owner, int>>& jobs,
                     const char* gpu = "GPU-0") {
    std::vector<Allocation> given;
    given.reserve(jobs.size());
    for (const auto& [owner, second] : jobs) {
      given.push_back({.gpu = gpu,
                       .owner = owner,
                       .start = Time(std::chrono::days(30) + std::chrono::seconds(second)),
                       .source = AllocationSource::kSlurm});
    }
    biller.node.accounting().allocations().SetAwaited({});
    biller.node.SetAllocations(AllocationSource::kSlurm, given, biller.gpu.now());
  }

  static void Await(Biller& biller, std::set<std::string> jobs) {
    biller.node.accounting().allocations().SetAwaited(std::move(jobs));
  }

  // A run of the daemon, from that many seconds after At(0).
  void Daemon(int second, const std::function<void(Biller&)>& body, const char* boot = "boot") {
    {
      Biller biller({directory()}, At(0) + std::chrono::seconds(second), {}, boot);
      body(biller);
      biller.Save();
    }
    ASSERT_TRUE(StoreThreadsEnd());
  }

  // Such as "ada,physics 84". The `usage_` counters must say the same.
  std::vector<std::string> Held() const {
    std::vector<std::string> report;
    for (const Report::Row& row : ReportBy({"user", "account"}).rows) {
      if (row.amounts.held > 0)
        report.push_back(fmt::format("{} {:g}", Join(row.values, ","), row.amounts.held));
    }
    EXPECT_EQ(Counters(), report);
    return report;
  }

  std::vector<std::string> Counters() const {
    sqlite::Connection stored = OpenBesideWriter(directory());
    std::vector<std::string> counters;
    for (const auto& [key, total] : SelectTotals(stored)) {
      if (total.amounts.held > 0)
        counters.push_back(fmt::format("{},{} {:g}", key.user, key.account, total.amounts.held));
    }
    return counters;
  }

  std::vector<Gap> Gaps() const {
    sqlite::Connection stored = OpenBesideWriter(directory());
    return SelectGaps(stored, {WallTime(), WallTime::max()});
  }
};

TEST_F(JobBill, AnAllocationIsBilledThroughAStopAndOnlyItsWorkIsUnobserved) {
  for (const int second : {0, 72}) {
    Daemon(second, [](Biller& biller) {
      Answer(biller, {{kJob, 0}});
      biller.gpu.Host({ProcessOf(1, kProcess)});
      biller.Run(12, 1);
    });
  }
  EXPECT_THAT(Held(), ElementsAre("ada,physics 84"));
  const Receipt receipt = ReceiptOf({"7"}).value();
  EXPECT_EQ(receipt.job.end - receipt.job.start, 84s);
  EXPECT_NEAR(receipt.job.stopped_seconds, 60, 1e-6);
  EXPECT_NEAR(receipt.gpus.front().use.observed, 24, 1e-6);
  EXPECT_EQ(ReportBy({"account"}).rows.back().jobs, 1);
  EXPECT_THAT(Gaps(), IsEmpty());
}

TEST_F(JobBill, SoIsALineInTheJobMapThatTellsNoStart) {
  for (const int second : {0, 72}) {
    Daemon(second, [](Biller& biller) {
      MapJobs(biller.node, {{.gpu = "GPU-0", .owner = kJob, .source = AllocationSource::kJobMap}});
      biller.Run(12, 0);
    });
  }
  EXPECT_THAT(Held(), ElementsAre("ada,physics 84"));
}

TEST_F(JobBill, APauseThatEndsInAStopIsBilledToo) {
  Daemon(0, [](Biller& biller) {
    Answer(biller, {{kJob, 0}});
    biller.Run(10, 0);
    biller.gpu.GoDown();
    biller.node.Advance(biller.node.now() + 30s);
  });
  Daemon(70, [](Biller& biller) {
    Answer(biller, {{kJob, 0}});
    biller.Run(14, 0);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 84"));
}

TEST_F(JobBill, OneThatBeganInAStopIsBilledFromItsStartAndOneThatEndedIsAGap) {
  Daemon(0, [](Biller& biller) {
    Answer(biller, {{kJob, 0}});
    biller.Run(10, 0);
  });
  Daemon(100, [](Biller& biller) {
    Answer(biller, {{kOtherJob, 60}});
    biller.Run(70, 0);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 10", "bob,chem 110"));
  EXPECT_THAT(Gaps(), ElementsAre(Gap{Gap::Kind::kEndedUnseen, At(0) + 10s, At(0) + 100s, 1}));
}

TEST_F(JobBill, ARunThatWasRequeuedInAStopIsNotBilledThroughIt) {
  Daemon(0, [](Biller& biller) {
    Answer(biller, {{kJob, 0}});
    biller.Run(10, 0);
  });
  Daemon(600, [](Biller& biller) {
    Answer(biller, {{kJob, 500}});
    biller.Run(70, 0);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 180"));
}

TEST_F(JobBill, NoAllocationOutlivesAReboot) {
  const Allocation pod{.gpu = "GPU-0",
                       .owner = {.user = "ada", .k8s_namespace = "nlp", .pod = "chat-0"},
                       .source = AllocationSource::kJobMap};
  const auto run = [&](Biller& biller) {
    MapJobs(biller.node, {pod});
    biller.Run(10, 0);
  };
  Daemon(0, run);
  Daemon(300, run, "next boot");
  EXPECT_THAT(Held(), ElementsAre("ada, 20"));
}

TEST_F(JobBill, ANewStoreBillsNothingFromBeforeItsStart) {
  Daemon(100, [](Biller& biller) {
    Answer(biller, {{kJob, 0}});
    biller.Run(10, 0);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 10"));
}

TEST_F(JobBill, JobsThatShareAGpuShareTheStopThoughSlurmAnswersInTurn) {
  Daemon(0, [](Biller& biller) {
    Answer(biller, {{kJob, 0}, {kOtherJob, 0}});
    biller.Run(10, 0);
  });
  Daemon(110, [](Biller& biller) {
    Answer(biller, {{kJob, 0}});
    Await(biller, {"8"});
    biller.Run(2, 0);
    Answer(biller, {{kJob, 0}, {kOtherJob, 0}});
    biller.Run(8, 0);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 61", "bob,chem 59"));
}

TEST_F(JobBill, TheCountersWaitForALateAnswerEvenAcrossARestart) {
  Daemon(0, [](Biller& biller) {
    Await(biller, {"7"});
    biller.gpu.Host({ProcessOf(1, kProcess)});
    biller.Run(200, 1);
  });
  EXPECT_THAT(Counters(), IsEmpty());
  EXPECT_NEAR(ReceiptOf({"7"})->gpus.front().use.amounts.held, 200, 1e-6);
  Daemon(200, [](Biller& biller) {
    Await(biller, {"7"});
    biller.gpu.Host({ProcessOf(1, kProcess)});
    biller.Run(100, 1);
    Answer(biller, {{kJob, 0}});
    biller.Run(10, 1);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 310"));
  // Another job without a process may have waited for its answer too.
  EXPECT_THAT(Gaps(), ElementsAre(Gap{Gap::Kind::kUnplaced, At(0), At(0) + 200s, 2}));
}

TEST_F(JobBill, WorkThroughDockerBeforeALateAnswerIsTheJobs) {
  Daemon(0, [](Biller& biller) {
    Await(biller, {"7"});
    biller.Run(5, 0);
    biller.gpu.Host({ProcessOf(1, {.user = "root", .container = "0123456789ab"})});
    biller.Run(95, 1);
    Answer(biller, {{kJob, 0}});
    biller.Run(10, 1);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 110"));
  EXPECT_NEAR(ReceiptOf({"7"})->gpus.front().use.amounts.busy, 105, 1e-6);
}

TEST_F(JobBill, ALateAnswerNamesTheAccountThoughAnotherGpuReportsFirst) {
  Daemon(0, [](Biller& biller) {
    Await(biller, {"7"});
    biller.other.Host({ProcessOf(1, kProcess)});
    biller.Run(100, 0, 1);
    Answer(biller, {{kJob, 0}}, "GPU-1");
    biller.Run(10, 0, 1);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 110"));
}

TEST_F(JobBill, ARequeuedRunIsToldFromTheFirstThoughItsProcessComesBeforeTheAnswer) {
  Daemon(0, [](Biller& biller) {
    Answer(biller, {{kJob, 0}});
    biller.Run(10, 0);
  });
  Daemon(600, [](Biller& biller) {
    Await(biller, {"7"});
    biller.gpu.Host({ProcessOf(1, kProcess)});
    biller.Run(2, 0);
    Answer(biller, {{kJob, 500}});
    biller.Run(8, 0);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 120"));
  EXPECT_THAT(Gaps(), ElementsAre(Gap{Gap::Kind::kEndedUnseen, At(0) + 10s, At(0) + 600s, 1}));
}

TEST_F(JobBill, AJobWhoseGpusSlurmNoLongerNamesIsChargedByProcessToItsAccountAndIsAGap) {
  Daemon(0, [](Biller& biller) {
    Await(biller, {"7"});
    const Time start = biller.gpu.now();
    biller.gpu.Host({ProcessOf(1, kProcess)});
    biller.Run(10, 0);
    biller.gpu.Host({});
    biller.Run(20, 0);
    Await(biller, {});
    biller.node.SetAllocations(AllocationSource::kSlurm,
                               {{.gpu = "untold-7-0",
                                 .owner = kJob,
                                 .start = start,
                                 .end = start + 12s,
                                 .source = AllocationSource::kSlurm}},
                               biller.gpu.now());
    biller.Run(1, 0);
    biller.node.SetAllocations(AllocationSource::kSlurm, {}, biller.gpu.now());
    biller.Run(20, 0);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 10"));
  EXPECT_THAT(Gaps(), ElementsAre(Gap{Gap::Kind::kUnplaced, At(0), At(0) + 12s, 1}));
}

TEST_F(JobBill, APodWithNoDateThatIsNewAtAStartIsAGapAndOneThatIsKnownIsNone) {
  const auto pod = [](const char* name, const char* gpu) {
    return Allocation{.gpu = gpu,
                      .owner = {.k8s_namespace = "ml", .pod = name},
                      .source = AllocationSource::kJobMap};
  };
  Daemon(0, [&](Biller& biller) {
    MapJobs(biller.node, {pod("old", "GPU-0")});
    biller.Run(10, 0);
  });
  Daemon(100, [&](Biller& biller) {
    MapJobs(biller.node, {pod("old", "GPU-0"), pod("new", "GPU-1")});
    biller.Run(10, 0);
  });
  EXPECT_THAT(Gaps(), ElementsAre(Gap{Gap::Kind::kUnplaced, At(0) + 10s, At(0) + 100s, 1}));
}

TEST_F(JobBill, AnAnswerAfterTheJobHasEndedStillNamesItsAccount) {
  Daemon(0, [](Biller& biller) {
    const Time start = biller.gpu.now();
    Await(biller, {"7"});
    biller.gpu.Host({ProcessOf(1, kProcess)});
    biller.Run(20, 1);
    biller.gpu.Host({});
    biller.Run(200, 0);
    Await(biller, {});
    biller.node.SetAllocations(
        AllocationSource::kSlurm,
        {{"GPU-0", kWholeGpu, kJob, start, start + 25s, AllocationSource::kSlurm}},
        biller.gpu.now());
    biller.Run(1, 0);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 25"));
}

TEST_F(JobBill, APayerThatIsToldAfterTheCountersTookTheTimeChangesNothingBehindThem) {
  Daemon(0, [](Biller& biller) {
    biller.gpu.Host({ProcessOf(1, kProcess)});
    biller.Run(30, 1);
    Answer(biller, {{kJob, 0}});
    biller.Run(10, 1);
  });
  EXPECT_THAT(Held(), ElementsAre("ada, 30", "ada,physics 10"));
}

TEST_F(JobBill, AJobOfTheMapTakesItsUserFromAProcessThatComesLongAfter) {
  Daemon(0, [](Biller& biller) {
    MapJobs(biller.node, {MappedJob(0, "7")});
    biller.Run(300, 0);
    biller.gpu.Host({ProcessOf(1, kProcess)});
    biller.Run(20, 1);
  });
  EXPECT_THAT(Held(), ElementsAre("ada, 320"));
}

TEST_F(JobBill, WhereSlurmAndTheMapDisagreeSlurmCounts) {
  Daemon(0, [](Biller& biller) {
    Allocation line = MappedJob(0, "7");
    line.owner.user = "4001";
    MapJobs(biller.node, {line});
    biller.Run(2, 0);
    Answer(biller, {{kJob, 0}});
    biller.Run(28, 0);
  });
  EXPECT_THAT(Held(), ElementsAre("ada,physics 30"));
  EXPECT_EQ(ReportBy({"user"}).rows.back().jobs, 1);
}

TEST_F(JobBill, AGpuThatCannotBePlacedIsAGap) {
  Daemon(0, [](Biller& biller) {
    biller.node.Apply(DriverReport{.status = DriverStatus::kOk, .gpus = 2});
    biller.Run(1, 0);
    biller.node.ChangeDevices(
        [&](Devices& devices) { devices.SetPciBus(std::nullopt, biller.node.now()); });
    biller.node.Review(biller.moment());
    MapJobs(biller.node, {{.gpu = "GPU-9", .owner = kJob, .source = AllocationSource::kJobMap}});
    biller.Run(31, 0);
  });
  EXPECT_THAT(Gaps(), ElementsAre(Gap{Gap::Kind::kUnplaced, At(0) + 2s, At(0) + 32s, 1}));
}

TEST_F(JobBill, AJobEndsWithItsLostGpuUnlessItStillHasIt) {
  Biller biller({directory()}, At(0));
  Answer(biller, {{kJob, 0}});
  biller.other.Host({ProcessOf(2, kOtherJob)});
  biller.Run(10, 1, 1);
  const auto wait_with_both_lost = [&] {
    for (const char* uuid : {"GPU-0", "GPU-1"})
      biller.node.accounting().Interrupt(uuid, /*is_lost=*/true);
    biller.node.Advance(biller.node.now() + 5s);
    biller.Save();
  };
  wait_with_both_lost();
  EXPECT_FALSE(ReceiptOf({"8"})->job.running);
  EXPECT_TRUE(ReceiptOf({"7"})->job.running);
  Answer(biller, {});
  wait_with_both_lost();
  EXPECT_FALSE(ReceiptOf({"7"})->job.running);
}

}  // namespace
}  // namespace gputally
