#include <fmt/core.h>

#include <filesystem>

#include "base/usage_error.h"
#include "store/usage_tables.h"
#include "unit/store/billing.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using testing::ElementsAre;
using testing::HasSubstr;

const Owner kAda{.user = "ada"};
const Owner kBob{.user = "bob"};

Allocation Given(int gpu, Owner owner, int instance = kWholeGpu) {
  Allocation allocation = MappedJob(gpu, "", instance);
  allocation.owner = std::move(owner);
  return allocation;
}

TEST_F(UsageTest, EveryBillIsKeptByItsRealOwnerPastTheCapOnSeries) {
  Biller biller({directory()}, At(0));
  for (int user = 0; user < 5; ++user) {
    biller.gpu.Host({ProcessOf(user + 1, {.user = fmt::format("u{}", user)})});
    biller.Run(10, 0.5);
  }
  biller.Save();
  ASSERT_GT(biller.gpu.Of(Owner::Other()).held, 0);
  EXPECT_THAT(Lines(ReportBy({"user"})),
              ElementsAre("(idle) 0 0 5000 0", "u0 10 5 1000 1", "u1 10 5 1000 1", "u2 10 5 1000 1",
                          "u3 10 5 1000 1", "u4 10 5 1000 1"));
  EXPECT_THAT(Lines(ReportBy({"gpu"})), ElementsAre("0 50 25 5000 5", "1 0 0 5000 0"));
}

TEST_F(UsageTest, ABillIsSplitWhereALocalDayEnds) {
  Biller biller({directory()}, At(0) - 5h - 45min - 4s);
  biller.gpu.Host({ProcessOf(1, kAda)});
  biller.gpu.Tick(0.5, 10s);
  biller.gpu.Report();
  biller.Save();
  // Nepal is 5:45 ahead of UTC.
  const ReportQuery nepal{.until = QuarterAt(At(0)), .offsets = {{Quarter(), Quarters(23)}}};
  EXPECT_THAT(Lines(ReportBy({"day"}, nepal)),
              ElementsAre("2026-12-24 4 2 400 1", "2026-12-25 6 3 600 1"));
  EXPECT_THAT(Lines(ReportBy({"month"}, nepal)), ElementsAre("2026-12 10 5 1000 1"));
}

TEST_F(UsageTest, AClockStepLosesAndDoublesNothing) {
  Biller biller({directory()}, At(0));
  biller.gpu.Host({ProcessOf(1, kAda)});
  for (const Duration step : {0min, -10min, -300min, 3000min}) {
    for (SimulatedGpu* gpu : {&biller.gpu, &biller.other}) gpu->wall_offset += step;
    biller.Run(600, 0.5);
    biller.Save();
  }
  EXPECT_THAT(Lines(ReportBy({"user"})),
              ElementsAre("(idle) 0 0 240000 0", "ada 2400 1200 240000 1"));
}

TEST_F(UsageTest, AJobThatSpansARestartIsOneJobAndTheGapIsUnobserved) {
  const auto run = [&](WallTime start) {
    Biller biller({directory()}, start);
    biller.gpu.Host({ProcessOf(1, kAda)});
    biller.Run(600, 1);
    biller.Save();
    return biller.store.usage().totals;
  };
  run(At(0));
  ASSERT_TRUE(StoreThreadsEnd());
  EXPECT_NEAR(run(At(0) + 20min).at({"ada"}).amounts.held, 600, 1e-6);
  ASSERT_TRUE(StoreThreadsEnd());
  const Report report =
      ReportBy({"user"}, {QuarterAt(At(0)), QuarterAt(At(0) + 1h)}, At(0) + 30min);
  EXPECT_EQ(Lines(report).back(), "ada 1200 1200 120000 1");
  EXPECT_NEAR(report.unobserved_seconds, 600, 1e-6);
  EXPECT_NEAR(ReceiptOf({.user = "ada"})->job.stopped_seconds, 600, 1e-6);
}

TEST_F(UsageTest, AStallInAPeriodWithNoBusySampleIsStillTheHolders) {
  Biller biller({directory()}, At(0));
  biller.node.accounting().StreamBillsTo([&](Bill bill) {
    bill.devices[kWholeGpu].observed = 0;
    bill.devices[kWholeGpu].stalled = 1;
    biller.Post(bill);
  });
  biller.gpu.Host({ProcessOf(1, kAda)});
  biller.Run(10, 0);
  biller.Save();
  EXPECT_NEAR(ReceiptOf({.user = "ada"}).value().gpus.front().use.stalled, 10, 1e-6);
}

TEST_F(UsageTest, AJobThatEndedDuringARestartIsClosedWhereItWasLastSeen) {
  {
    Biller biller({directory()}, At(0));
    biller.gpu.Host({ProcessOf(1, kAda)});
    biller.Run(10, 1);
    biller.Save();
  }
  ASSERT_TRUE(StoreThreadsEnd());
  Biller biller({directory()}, At(0) + 1min);
  EXPECT_TRUE(ReceiptOf({.user = "ada"})->job.running);
  biller.Run(61, 0);
  biller.Save();
  const JobRecord job = ReceiptOf({.user = "ada"})->job;
  EXPECT_FALSE(job.running);
  EXPECT_EQ(job.end, At(0) + 10s);
}

TEST_F(UsageTest, AUsersSeparateRunsAreSeparateJobsAndTheReceiptIsOfTheLatest) {
  Biller biller({directory()}, At(0));
  for (const int seconds : {30, 20}) {
    biller.gpu.Host({ProcessOf(seconds, kAda)});
    biller.other.Host({ProcessOf(seconds, kAda)});
    biller.Run(seconds, 1);
    biller.gpu.Host({});
    biller.other.Host({});
    biller.Run(5, 0);
  }
  biller.Save();
  EXPECT_EQ(Lines(ReportBy({"user"})).back(), "ada 100 50 10000 2");
  const Receipt receipt = ReceiptOf({.user = "ada"}).value();
  EXPECT_EQ(receipt.job.end - receipt.job.start, 20s);
  EXPECT_EQ(receipt.gpus.size(), 2U);
  EXPECT_FALSE(ReceiptOf({.user = "bob"}));
}

TEST_F(UsageTest, APodIsAllItsUsersFromItsGrantAndItsNamesakeIsAnother) {
  const Owner pod{.user = "unknown", .k8s_namespace = "nlp", .pod = "chat-0", .container = "main"};
  Owner process = pod;
  process.user = "1234";
  Biller biller({directory()}, At(0));
  MapJobs(biller.node, {Given(0, pod)});
  biller.Run(40, 0);
  biller.Save();
  biller.gpu.Host({ProcessOf(1, process)});
  biller.Run(20, 1);
  biller.gpu.Host({});
  MapJobs(biller.node, {});
  biller.Run(5, 0);
  biller.Save();
  EXPECT_EQ(Lines(ReportBy({"user", "pod"})).back(), "1234,chat-0 60 20 6000 1");

  MapJobs(biller.node, {Given(0, pod)});
  biller.Run(7, 0);
  biller.Save();
  EXPECT_EQ(ReportBy({"pod"}).rows.back().jobs, 2);
  EXPECT_NEAR(ReceiptOf({"nlp/chat-0"})->gpus.front().use.present, 7, 1e-6);
}

TEST_F(UsageTest, AJobIsOneFromItsSluidToItsNumberAndThroughItsSteps) {
  const Owner job{.user = "ada", .slurm_job = "501", .account = "physics"};
  Biller biller({directory()}, At(0));
  biller.gpu.Host({ProcessOf(1, {.user = "ada", .slurm_job = "s5K1KKYAYG5D00"})});
  biller.Run(10, 1);
  for (int step = 0; step < 3; ++step) {
    MapJobs(biller.node, {Given(0, job)});
    biller.Run(10, 1);
    biller.gpu.Host({});
    MapJobs(biller.node, {});
    biller.Run(5, 0);
  }
  biller.Save();
  EXPECT_EQ(Lines(ReportBy({"account", "slurm_job"})).back(), "physics,501 40 40 4000 1");
}

TEST_F(UsageTest, AJobEndsThoughOneOfItsGpusHasFallenSilent) {
  Biller biller({directory()}, At(0));
  biller.gpu.Host({ProcessOf(1, kAda)});
  biller.other.Host({ProcessOf(1, kAda)});
  biller.Run(10, 1);
  biller.gpu.Run(100, 1);
  biller.gpu.Host({});
  biller.gpu.Run(1, 0);
  biller.Save();
  EXPECT_FALSE(ReceiptOf({.user = "ada"})->job.running);
}

TEST_F(UsageTest, MigHoursGetRowsOfTheirOwn) {
  Biller biller({directory()}, At(0));
  biller.gpu.Host({ProcessOf(1, kAda)});
  biller.other.watts = 0;
  biller.other.Host({ProcessOf(2, kAda, 1), ProcessOf(3, kAda, 2)});
  biller.Run(10, 1);
  biller.Save();
  const Report report = ReportBy({"user"});
  EXPECT_THAT(report.keys, ElementsAre("user", "mig_profile"));
  EXPECT_THAT(Lines(report), ElementsAre("ada, 10 10 1000 1", "ada,unknown 20 0 0 1"));
}

TEST_F(UsageTest, AReceiptHasEachGpusFiguresAndTheFaultsOfItsTime) {
  const Owner job{.user = "ada", .slurm_job = "501", .account = "physics", .array_task = "500_1"};
  Biller biller({directory()}, At(0));
  SimulatedGpu& gpu = biller.gpu;
  gpu.readings[Reading::kSwPowerCapTime] = 50;
  gpu.gpm = {{Reading::kSmActive, 0.8}, {Reading::kTensorActive, 0.3}};
  biller.Run(10, 0);
  MapJobs(biller.node, {Given(0, job), Given(1, job)});
  gpu.Host({ProcessOf(1, job), ProcessOf(2, job)});
  gpu.processes[0].memory = 9000;
  gpu.Tick(1);
  gpu.processes[0].memory = 10;
  biller.other.Tick(0);
  gpu.readings[Reading::kSwPowerCapTime] = 51;
  biller.Run(19, 1);
  gpu.Host({ProcessOf(1, job), ProcessOf(3, {.user = "bob", .slurm_job = "502"})});
  gpu.activity = {{1, 0.5}, {3, 0.5}};
  gpu.gpm[Reading::kSmActive] = 0.1;
  biller.Run(10, 1);
  gpu.Host({});
  MapJobs(biller.node, {});
  biller.Run(10, 0);
  const auto xid = [](WallTime time, const char* uuid) {
    return Event{.time = time, .kind = "xid", .gpu = 0, .uuid = uuid, .code = 48};
  };
  biller.store->Save({}, {xid(At(0) + 5s, "GPU-0"), xid(At(0) + 15s, "GPU-1"),
                          xid(At(0) + 16s, "GPU-2"), xid(At(0) + 49s, "GPU-0")});
  biller.Save();

  const Receipt receipt = ReceiptOf({"500_1"}).value();
  EXPECT_EQ(receipt.job.owner, job);
  EXPECT_EQ(receipt.job.start, At(0) + 10s);
  EXPECT_EQ(receipt.job.end, At(0) + 40s);
  EXPECT_FALSE(receipt.job.running);
  EXPECT_THAT(receipt.events, ElementsAre(xid(At(0) + 15s, "GPU-1")));
  const DeviceUse& used = receipt.gpus.front().use;
  EXPECT_NEAR(used.present, 30, 1e-6);
  EXPECT_NEAR(used.amounts.held, 30, 1e-6);  // Bob only took the GPU.
  EXPECT_NEAR(used.amounts.busy, 25, 1e-6);
  EXPECT_NEAR(used.estimated, 5, 1e-6);
  EXPECT_NEAR(used.throttled, 1, 1e-6);
  EXPECT_NEAR(used.sm_active / used.profiled, 0.8, 1e-6);
  EXPECT_EQ(used.peak_memory, 10'000);
  EXPECT_FALSE(receipt.gpus.back().use.had_process);
  EXPECT_FALSE(ReceiptOf({"50"}));
}

TEST_F(UsageTest, ActivityThatIsReadLateGoesToThoseWhoWereThere) {
  Biller biller({directory()}, At(0));
  const auto report_activity = [&](double seconds, double active) {
    biller.gpu.readings[Reading::kProfiled] = seconds;
    biller.gpu.readings[Reading::kSmActive] = biller.gpu.readings[Reading::kTensorActive] = active;
    biller.gpu.Tick(0);
    biller.gpu.Report();
    biller.gpu.readings = {};
  };
  biller.Run(29, 0);
  biller.gpu.processes = {ProcessOf(1, kAda)};
  report_activity(30, 0);
  biller.Run(14, 1);
  biller.gpu.processes = {};
  report_activity(15, 12);
  biller.Save();
  const DeviceUse use = ReceiptOf({.user = "ada"}).value().gpus.front().use;
  EXPECT_NEAR(use.present, 15, 1e-6);
  EXPECT_NEAR(use.profiled, 15, 1e-6);
  EXPECT_NEAR(use.sm_active, 12, 1e-6);
}

UsageBatch OneJob(int64_t id, WallTime time, Owner owner = kAda) {
  const BilledDevice device{.uuid = "GPU-0"};
  UsageBatch batch;
  batch.jobs[id] = {.record = {id, std::move(owner), time, time + 1min},
                    .uses = {{device, {.amounts = {60}}}},
                    .quarters = {{{QuarterAt(time), device}, {60}}}};
  return batch;
}

TEST_F(UsageTest, ABatchThatIsWrittenAgainCountsOnce) {
  Fill();
  sqlite::Connection connection(database(), "mode=rw");
  for (const int id : {7, 7, 8}) AddBatch(connection, id, OneJob(1, At(0)), {});
  EXPECT_THAT(Lines(ReportBy({"user"})), ElementsAre("ada 120 0 0 1"));
}

TEST_F(UsageTest, OldUsageGoesWithItsJobsAndTheReportSaysSo) {
  const WallTime now = QuarterAt(std::chrono::floor<Duration>(std::chrono::system_clock::now()));
  TestStore store({directory(), days(10)});
  store.SaveUsage(OneJob(1, now - days(12)));
  UsageBatch later = OneJob(2, now - days(9), kBob);
  later.clock = ClockState{.last = {.wall = now}};
  store.SaveUsage(std::move(later));
  const Report report = ReportBy({"user"}, {QuarterAt(now - days(14)), QuarterAt(now)}, now);
  EXPECT_THAT(Lines(report), ElementsAre("bob 60 0 0 1"));
  EXPECT_NEAR(report.dropped_seconds, Seconds(days(3)), 1);
  EXPECT_FALSE(ReceiptOf({.user = "ada"}));
}

TEST_F(UsageTest, PastItsSizeTheStoreDropsTheOldestUsage) {
  const WallTime now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  const std::string log = LogOf([&] {
    TestStore store({.directory = directory(), .max_bytes = 1U << 20U});
    UsageBatch batch;
    for (int id = 1; id <= 10'000; ++id) {
      batch.jobs.merge(
          OneJob(id, now - (10'000 - id) * 1min, {.slurm_job = std::to_string(id)}).jobs);
    }
    store.SaveUsage(std::move(batch));
    EXPECT_FALSE(ReceiptOf({"1"}));
    EXPECT_TRUE(ReceiptOf({"9000"}));
  });
  EXPECT_THAT(log, HasSubstr("of usage were dropped"));
  EXPECT_LE(std::filesystem::file_size(database()), 1U << 20U);
}

TEST_F(UsageTest, AReportWithTooManyRowsIsRefused) {
  Fill();
  Sql(
      fmt::format("WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {}) "
                  "INSERT INTO usage SELECT 96 * i, 0, 1, 1, 0, 0 FROM n",
                  kMaxReportRows));
  const ReportQuery always{.until = Quarter(days(2 * kMaxReportRows))};
  EXPECT_THAT([&] { ReportBy({"day"}, always); },
              testing::ThrowsMessage<UsageError>(HasSubstr("over 100000 rows")));
}

TEST(UsageBook, TotalsPastTheCapAreOthersUntilOldOnesMakeRoom) {
  UsageBook book;
  const auto charge = [&](const std::string& user, WallTime time) {
    Bill bill{.start = time, .end = time, .devices = {{kWholeGpu, {}}}};
    bill.charges[{.owner = {.user = user}}].held = 1;
    book.Post(bill);
  };
  for (size_t i = 0; i < UsageBook::kMaxTotals; ++i) charge(std::to_string(i), At(0));
  charge("early", At(0) + UsageBook::kLeastTotalLife);
  charge("late", At(0) + UsageBook::kLeastTotalLife + days(1));
  const UsageTotals totals = book.Take().totals;
  EXPECT_EQ(totals.size(), UsageBook::kMaxTotals + 1);
  EXPECT_EQ(totals.at({"other"}).amounts.held, 1);
  EXPECT_TRUE(totals.contains({"late"}));
}

TEST(UsageBook, AFullBatchTakesNoMoreBillsButTheTotalsGoOn) {
  UsageBook book;
  Bill bill{.devices = {{kWholeGpu, {}}}};
  bill.charges[{.owner = Owner::Unknown()}].held = 1;
  size_t posted = 0;
  do {
    bill.start = bill.end = At(0) + Quarters(posted);
    ++posted;
  } while (book.Post(bill) && posted <= UsageBook::kMaxRows);
  EXPECT_LE(posted, UsageBook::kMaxRows);
  EXPECT_EQ(book.Take().totals.at({"unknown"}).amounts.held, posted);
  EXPECT_TRUE(book.Post(bill));
}

TEST_F(UsageTest, OpensTheSampleOfSchemaTwo) {
  std::filesystem::create_directory(directory());
  std::filesystem::copy_file(GPUTALLY_SOURCE_DIR "/tests/unit/store/samples/schema-2.db",
                             database());
  TestStore store({directory()});
  EXPECT_EQ(store.Opened(), MigratedSampleRecord());
  EXPECT_EQ(store.Events(), SampleEvents());
  EXPECT_EQ(store.usage().totals.at({"zoe", "physics", "nlp", "1g.10gb"}).amounts,
            (Amounts{1.5, 2.5, 3.5}));
  ASSERT_EQ(store.usage().running.size(), 1U);
  EXPECT_THAT(Lines(ReportBy({"user", "gpu"})),
              ElementsAre("(idle),3, 0 0 40 0", "zoe,3, 1.5 2.5 3.5 1", "zoe,3,1g.10gb 7 0 0 1"));
  const Receipt receipt = ReceiptOf({"501"}).value();
  EXPECT_EQ(receipt.job.owner,
            (Owner{"zoe", "501", "nlp", "chat-0", "main", "a.service", "physics", "500_1"}));
  EXPECT_EQ(receipt.job.stopped_seconds, 14);
  // A receipt shows no part of a time as longer than the whole.
  const DeviceUse& use = receipt.gpus.front().use;
  EXPECT_THAT((std::vector{use.present, use.estimated, use.sm_active, use.tensor_active,
                           *use.peak_memory, *use.total_memory}),
              ElementsAre(4, 6, 10, 11, 12, 13));
  EXPECT_EQ(OpenBesideWriter(directory())
                .Number("SELECT count(*) FROM job_devices WHERE (observed_seconds, "
                        "throttled_seconds, stalled_seconds, profiled_seconds) = (5, 7, 8, 9)"),
            1);
}

}  // namespace
}  // namespace gputally
