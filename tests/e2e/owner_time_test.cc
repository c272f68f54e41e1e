// How busy time, held time and energy are shared out among owners.

#include <fmt/core.h>

#include "e2e/owner_support.h"
#include "support/prometheus.h"

namespace gputally::owner_test {
namespace {

using testing::DoubleNear;
using testing::Eq;
using testing::Gt;

Where Job(int job) { return {{"slurm_job", std::to_string(job)}}; }

// The job's number is also its pid.
void StartJob(FakeNode& node, int gpu, int job, double busy = 0) {
  node.AddProcess({.pid = job, .cgroup = InJob(job)});
  node.gpu(gpu).AddProcess({.pid = job, .busy = busy});
}

// Keeps a GPU busy for two seconds, and returns how long that really was.
double RunShortJob(FakeNode& node, int gpu, int job) {
  FakeGpu& fake = node.gpu(gpu);
  const double before = fake.TrueBusySeconds();
  StartJob(node, gpu, job, 1);
  fake.SetBusy(1);
  EXPECT_TRUE(Eventually([&] { return fake.TrueBusySeconds() >= before + 2; }));
  fake.SetBusy(0);
  node.EndProcess(job);
  return fake.TrueBusySeconds() - before;
}

// Holds while no owner has expired or is settling.
void ExpectTrueSums(const Scrape& page, FakeNode& node) {
  for (const FakeGpu& gpu : node.gpus()) {
    const Where on(gpu);
    EXPECT_NEAR(page.Sum(kBusy, on), page.Sum("gputally_gpu_busy_seconds_total", on), 1e-6);
    EXPECT_NEAR(page.Sum(kEnergy, on) + page.Sum(kIdleEnergy, on),
                page.Sum("gputally_gpu_energy_joules_total", on), 1e-4);
  }
}

TEST(OwnerTime, ASoleOwnerGetsTheGpusOwnFigureWithoutAPerProcessCall) {
  FakeNode node({.gpus = 8});
  for (FakeGpu& gpu : node.gpus()) {
    StartJob(node, gpu.index(), 100 + gpu.index(), 0.01);
    // One owner, however many processes.
    node.AddProcess({.pid = 200 + gpu.index(), .cgroup = InJob(100 + gpu.index())});
    gpu.AddProcess({.pid = 200 + gpu.index(), .busy = 0.01});
  }
  const Daemon daemon(node, Paced());
  for (FakeGpu& gpu : node.gpus()) {
    ASSERT_TRUE(daemon.Eventually(kProcesses, Job(100 + gpu.index()), Eq(2)));
    ASSERT_TRUE(daemon.Eventually(kHeld, Job(100 + gpu.index()), Gt(0.5)));
  }
  for (FakeGpu& gpu : node.gpus()) gpu.SetBusy(0.6);
  ASSERT_TRUE(daemon.Grows(kBusy, Job(107), 1));

  const Scrape page = daemon.Page();
  for (const FakeGpu& gpu : node.gpus()) {
    EXPECT_NEAR(page.Sum(kBusy, Job(100 + gpu.index())),
                page.Sum("gputally_gpu_busy_seconds_total", Where(gpu)), 1e-6);
  }
  ExpectTrueSums(page, node);
  EXPECT_EQ(page.Sum(kSplit), 0);
  EXPECT_EQ(node.Calls(Function::kDeviceGetProcessUtilization), 0U);
}

TEST(OwnerTime, ASharedGpuIsSplitByTheDriversEstimateAndSaysSo) {
  FakeNode node({.gpus = 8});
  StartJob(node, 3, 101, 0.1);
  StartJob(node, 3, 102, 0.3);
  const Daemon daemon(node, Paced());
  ASSERT_TRUE(daemon.Eventually(kHeld, Job(101), Gt(0.3)));
  node.gpu(3).SetBusy(0.8);
  ASSERT_TRUE(daemon.Eventually("gputally_gpu_busy_seconds_total", node.gpu(3), Gt(3)));

  const Scrape page = daemon.Page();
  const double busy = page.Sum("gputally_gpu_busy_seconds_total");
  EXPECT_NEAR(page.Sum(kBusy, Job(101)), 0.25 * busy, 0.02 * busy);
  EXPECT_NEAR(page.Sum(kBusy, Job(102)), 0.75 * busy, 0.02 * busy);
  EXPECT_NEAR(page.Sum(kSplit, Where(node.gpu(3))), busy, 0.02 * busy);
  EXPECT_NEAR(page.Sum(kHeld, Job(101)), page.Sum(kHeld, Job(102)), 0.6);
  EXPECT_EQ(page.Sum(kSplit, Where(node.gpu(2))), 0);
  ExpectTrueSums(page, node);
}

TEST(OwnerTime, ATwoSecondJobIsSeenAtTheDefaultInterval) {
  FakeNode node({.gpus = 8});
  const Daemon daemon(node, Paced({.settings = {{"collect.interval", ""}}}));
  const double seconds = RunShortJob(node, 5, 101);
  EXPECT_TRUE(daemon.Eventually(kBusy, Job(101), DoubleNear(seconds, 0.05 * seconds)));
  // Processes are listed once a second.
  EXPECT_TRUE(daemon.Eventually(kHeld, Job(101), DoubleNear(seconds, 1.2)));
  EXPECT_TRUE(daemon.EventuallyAbsent(kMemory));
  ExpectTrueSums(daemon.Page(), node);
}

TEST(OwnerTime, PrometheusSeesTheWholeOfAJobWhoseSeriesIsBornAndDiesWithinTheRange) {
  REQUIRE_PROMETHEUS();
  FakeNode node({.gpus = 8});
  // The defaults with a scrape each 15 s, some twenty times as fast.
  const Daemon daemon(node,
                      Paced({.settings = {{"owners.settle", "4s"}, {"owners.retain", "8s"}}}));
  const Prometheus prometheus({.ports = {daemon.port()}, .interval = "750ms"});
  ASSERT_TRUE(Eventually([&] { return prometheus.Value("up") == 1; })) << prometheus.Targets();

  const double seconds = RunShortJob(node, 5, 101);
  ASSERT_TRUE(daemon.Eventually(kBusy, Job(101), Gt(0)));
  const std::string series = fmt::format(R"({}{{slurm_job="101"}})", kBusy);
  ASSERT_TRUE(daemon.EventuallyAbsent(kBusy, Job(101)));
  ASSERT_TRUE(Eventually([&] { return prometheus.Query(series).empty(); }));
  EXPECT_THAT(prometheus.Value(fmt::format("increase({}[5m])", series)),
              testing::Optional(DoubleNear(seconds, 0.15 * seconds)));
}

TEST(OwnerTime, AnOwnerThatOnlyHoldsMemoryIsHeldAndIdle) {
  FakeNode node({.gpus = 8});
  StartJob(node, 0, 101);
  const Daemon daemon(node, Paced());
  ASSERT_TRUE(daemon.Eventually(kHeld, Job(101), Gt(1)));
  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Value(kBusy, Job(101)), 0);
  EXPECT_EQ(page.Value(kMemory, Job(101)), kGiB);
  EXPECT_GT(page.Value(kEnergy, Job(101)), 0);
  EXPECT_EQ(page.Value(kIdleEnergy, Where(node.gpu(0))), 0);
  EXPECT_GT(page.Value(kIdleEnergy, Where(node.gpu(1))), 0);
  ExpectTrueSums(page, node);
}

TEST(OwnerTime, ALeaseHoldsItsGpuWithoutAProcess) {
  FakeNode node({.gpus = 8});
  const Daemon daemon(node, Paced());
  const Process job(daemon.Client({"run", "--", "sleep", "600"}));
  ASSERT_TRUE(daemon.Eventually(kProcesses, {}, Eq(0))) << job.err();
  const Scrape page = daemon.Page();
  Where owner;
  owner.labels = page.Find(kProcesses).at(0).labels;
  EXPECT_NE(owner.labels["user"], "unknown");
  EXPECT_EQ(page.Value("gputally_scheduler_leases", {{"device", owner.labels["uuid"]}}), 1);
  EXPECT_TRUE(daemon.Grows(kHeld, owner, 0.5));
  EXPECT_EQ(daemon.Value(kMemory), std::nullopt);

  job.Signal(SIGKILL);
  ASSERT_TRUE(daemon.EventuallyAbsent(kProcesses));
  const std::optional<double> held = daemon.Value(kHeld, owner);
  ASSERT_TRUE(daemon.Observes(node.gpu(0), 0.5));
  EXPECT_EQ(daemon.Value(kHeld, owner), held);
}

TEST(OwnerTime, AMappedJobHoldsItsGpuAndOwnsWhatRunsThere) {
  FakeNode node({.gpus = 8});
  const std::string file = node.files().Write("jobs/6", "4711\n");
  const Daemon daemon(node, Paced({.settings = {{"owners.job_map_dir", node.files() / "jobs"}}}));
  const Where absent(node.gpu(6), {{"slurm_job", "4711"}, {"user", "unknown"}});
  EXPECT_TRUE(daemon.Eventually(kProcesses, absent, Eq(0)));
  EXPECT_TRUE(daemon.Grows(kHeld, absent, 0.5));

  node.AddProcess({.pid = 100, .uid = 4001});
  node.gpu(6).AddProcess({.pid = 100});
  EXPECT_TRUE(daemon.Eventually(kProcesses, {{"slurm_job", "4711"}, {"user", "4001"}}, Eq(1)));
  EXPECT_TRUE(daemon.EventuallyAbsent(kProcesses, absent));

  node.EndProcess(100);
  ASSERT_EQ(unlink(file.c_str()), 0);
  EXPECT_TRUE(daemon.EventuallyAbsent(kProcesses));
}

// The jobs come in waves of 25 on each GPU. Returns when each wave has been seen.
void RunWaves(FakeNode& node, const Daemon& daemon, int waves, size_t most_series) {
  int job = 100;
  for (int wave = 0; wave < waves; ++wave) {
    const int first = job;
    for (FakeGpu& gpu : node.gpus()) {
      for (int i = 0; i < 25; ++i) StartJob(node, gpu.index(), job++, 0.01);
    }
    for (const int processes : {job - first, 0}) {
      ASSERT_TRUE(daemon.Eventually([&](const Scrape& page) {
        EXPECT_LE(page.Find(kHeld).size(), most_series);
        return page.Sum(kProcesses) == processes;
      }));
      for (int pid = first; pid < job && processes > 0; ++pid) node.EndProcess(pid);
    }
  }
}

TEST(OwnerTime, ManyShortJobsAreCappedAndStillSumUp) {
  FakeNode node({.gpus = 8});
  for (FakeGpu& gpu : node.gpus()) gpu.SetBusy(1);
  const Daemon daemon(node, Paced({.settings = {{"owners.max_series", "50"}}}));
  // Each GPU may also have "other" and "unknown".
  ASSERT_NO_FATAL_FAILURE(RunWaves(node, daemon, 3, 50 + 2 * 8));
  const Scrape page = daemon.Page();
  EXPECT_EQ(page.Find(kHeld, {{"user", "root"}}).size(), 50U);
  EXPECT_EQ(page.Find(kHeld, {{"user", "other"}}).size(), 8U);
  ExpectTrueSums(page, node);
}

TEST(OwnerTime, SeriesExpireAndMakeRoom) {
  FakeNode node({.gpus = 8});
  const Daemon daemon(node,
                      Paced({.settings = {{"owners.max_series", "1"}, {"owners.retain", "1s"}}}));
  StartJob(node, 0, 101);
  ASSERT_TRUE(daemon.Eventually(kMemory, Job(101), Eq(kGiB)));
  StartJob(node, 1, 102);
  ASSERT_TRUE(daemon.Eventually(kMemory, {node.gpu(1), {{"user", "other"}}}, Eq(kGiB)));
  node.EndProcess(101);
  EXPECT_TRUE(daemon.Eventually(kMemory, Job(102), Eq(kGiB)));
  node.EndProcess(102);
  EXPECT_TRUE(daemon.EventuallyAbsent(kHeld));
}

}  // namespace
}  // namespace gputally::owner_test
