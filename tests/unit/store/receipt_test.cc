#include "unit/store/written_jobs.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Receipts = WrittenJobsTest;

const Owner kFirst{.user = "ada", .slurm_job = "501"};
const Owner kNext{.user = "bob", .slurm_job = "502"};

Event Xid(int code, std::vector<Owner> owners = {}) {
  return {.kind = "xid", .code = code, .owners = std::move(owners)};
}

Event FaultOf(const char* reason, std::vector<Owner> owners) {
  return {.kind = "fault", .reason = reason, .owners = std::move(owners)};
}

TEST_F(Receipts, AnXidAtAHandOverIsOnOneReceiptOnly) {
  Write(kFirst, 0s, 10s);
  Write(kNext, 10s, 20s);
  // The next job had not been seen yet, so the event names the first.
  WriteEvent(10300ms, Xid(13, {kFirst}));
  WriteEvent(9700ms, Xid(31, {kFirst}));
  EXPECT_THAT(Findings("501"), ElementsAre(HasSubstr("had Xid 31")));
  EXPECT_THAT(Findings("502"), ElementsAre(HasSubstr("had Xid 13")));
}

TEST_F(Receipts, AnXidBetweenTwoJobsIsTheNearerOnes) {
  Write(kFirst, 0s, 10s);
  Write(kNext, 11s, 20s);
  WriteEvent(10200ms, Xid(31));
  WriteEvent(10800ms, Xid(13));
  EXPECT_THAT(Findings("501"), ElementsAre(HasSubstr("had Xid 31")));
  EXPECT_THAT(Findings("502"), ElementsAre(HasSubstr("had Xid 13")));
}

TEST_F(Receipts, AJobThatHadLeftThisGpuIsNotStruckByAnothersXid) {
  Write(kFirst, 0s, 100s, Use(10));
  WriteEvent(50s, Xid(13, {kNext}));
  EXPECT_THAT(Findings("501"), IsEmpty());
}

TEST_F(Receipts, AMemoryErrorThatIsReadAfterTheNextJobCameIsStillTheDeadJobs) {
  Write(kFirst, 0s, 10s);
  Write(kNext, 10s, 20s);
  WriteEvent(10500ms, FaultOf("ecc_uncorrected", {kFirst, kNext}));
  EXPECT_THAT(Findings("501"), ElementsAre(HasSubstr("(ecc_uncorrected)")));
}

TEST_F(Receipts, AGpuThatHangsEndsItsJobThoughTheFaultComesLater) {
  Write(kNext, 0s, 5s);
  Write(kFirst, 5s, 10s);
  WriteEvent(40s, FaultOf("down", {kFirst}));
  EXPECT_THAT(Findings("501"),
              Contains("The job was ended by a fault: GPU 0 stopped answering (down)."));
  EXPECT_THAT(Findings("502"), IsEmpty());
}

TEST_F(Receipts, AnOutageThatTheJobOutlivedDidNotEndIt) {
  Write(kFirst, 0s, 300s);
  WriteEvent(40s, FaultOf("down", {kFirst}));
  WriteEvent(200s, {.kind = "cured", .reason = "down"});
  EXPECT_THAT(Findings("501"), ElementsAre(HasSubstr("became unfit")));
  WriteEvent(301s, FaultOf("down", {kFirst}));
  EXPECT_EQ(ReceiptOf("501").ended_by.value().time, At(0) + 301s);
}

TEST_F(Receipts, AJobThatEndedDuringAStopHasTheXidsOfThatStop) {
  Write(kNext, 0s, 5s);
  Write(kFirst, 5s, 10s);
  AddGap(database, {Gap::Kind::kEndedUnseen, At(0) + 10s, At(0) + 10s + 10min, 1});
  WriteEvent(5min, Xid(48));
  WriteEvent(11min, Xid(79));
  EXPECT_THAT(Findings("501"),
              ElementsAre("The job ended while gputally was stopped, so it may have run for up to "
                          "10m more.",
                          HasSubstr("had Xid 48")));
  EXPECT_THAT(Findings("502"), IsEmpty());
}

TEST_F(Receipts, AStopCountsAsHeldOnlyForAJobThatWasGivenItsGpu) {
  DeviceUse given = Use(24);
  given.amounts.held = given.present = 84;
  Write(kFirst, 0s, 84s, given, /*stopped_seconds=*/60);
  Write(kNext, 100s, 184s, Use(24), /*stopped_seconds=*/60);
  EXPECT_THAT(Findings("501"),
              ElementsAre("gputally was stopped for 1m of the job. That counts as held, but its "
                          "busy time and energy are not known."));
  EXPECT_THAT(Findings("502"),
              ElementsAre("gputally was stopped for 1m of the job, which is not counted."));
}

TEST_F(Receipts, ASharedGpuIsNotCalledIdleOrUnused) {
  DeviceUse use = Use(100);
  use.amounts.busy = use.gpu_busy = 13;
  Write(kFirst, 0s, 100s, use);
  EXPECT_THAT(Findings("501"), ElementsAre("GPU 0 was busy for only 13% of the time."));
  use.gpu_busy = 100;
  Write(kNext, 100s, 200s, use);
  EXPECT_THAT(Findings("502"),
              ElementsAre("GPU 0 worked for this job 13% of the time, and for others 87%."));
  use.amounts.busy = 0;
  use.had_process = false;
  Write({.slurm_job = "503"}, 200s, 300s, use);
  EXPECT_THAT(Findings("503"), ElementsAre("GPU 0 was never used by this job, only by others."));
}

TEST_F(Receipts, AnOwnerWhoTookAGpuIsToldWhyItHeldNothing) {
  DeviceUse use = Use(100);
  use.amounts.held = 0;
  Write(kFirst, 0s, 100s, use);
  EXPECT_THAT(Findings("501"),
              ElementsAre("GPU 0 had been given to another job, which has the held time."));
}

TEST_F(Receipts, ThrottlingHasItsCauses) {
  DeviceUse use = Use(100);
  use.throttled = use.overheated = 50;
  use.power_capped = 20;
  use.power_braked = 1;
  Write(kFirst, 0s, 100s, use);
  EXPECT_THAT(Findings("501"), ElementsAre("GPU 0 was slowed by its power cap and heat for 50s."));
}

TEST_F(Receipts, RowsThatOverlapAreOneContainerAndAnEarlierOneIsANamesake) {
  const Owner pod{.user = "1234", .k8s_namespace = "nlp", .pod = "chat-0", .container = "main"};
  DeviceUse early = Use(10);
  early.amounts = {.busy = 10};
  DeviceUse given = Use(100);
  given.amounts.busy = 60;
  Write(pod, 0s, 50s);
  Write(pod, 60s, 160s, given);
  Write(pod, 61s, 71s, early);
  Write(pod, 80s, 90s, early);
  const Receipt receipt = ReceiptOf("nlp/chat-0");
  EXPECT_EQ(receipt.job.start, At(0) + 60s);
  const Receipt::Gpu& gpu = receipt.gpus.at(0);
  EXPECT_EQ(gpu.use.amounts, (Amounts{100, 80}));
  EXPECT_NEAR(gpu.use.present, 100, 1e-9);
  EXPECT_NEAR(gpu.busy_ratio.value(), 0.8, 1e-9);
  EXPECT_EQ(SelectLatestReceipts(database, 10).size(), 2U);
}

TEST_F(Receipts, ALabelThatOneRowLacksIsTakenFromTheOther) {
  const Owner job{.user = "ada", .slurm_job = "501", .account = "physics"};
  Write(job, 0s, 100s);
  Write({.user = "unknown", .slurm_job = "501"}, 1s, 5s);
  EXPECT_EQ(ReceiptOf("501").job.owner, job);
}

}  // namespace
}  // namespace gputally
