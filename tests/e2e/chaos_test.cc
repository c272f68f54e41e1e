// Eight GPUs fall sick and recover at random, under constant scraping. GPUTALLY_TEST_CHAOS_SECONDS
// sets the duration and GPUTALLY_TEST_CHAOS_SEED the sequence of faults.

#include <sys/stat.h>

#include <mutex>
#include <random>

#include "e2e/harness/checks.h"
#include "e2e/harness/process_tree.h"
#include "support/spelling.h"
#include "support/variable.h"

namespace gputally {
namespace {

using std::chrono::milliseconds;

constexpr int kGpus = 8;
constexpr milliseconds kStep(50);
// A reading may be taken a timeout before it is sent, and then be served for another.
constexpr double kStaleSeconds = 3;

double WallSeconds() { return static_cast<double>(fake::Now()) / 1e6; }

// Does the damage, a step at a time.
class Saboteur {
 public:
  Saboteur(FakeNode& node, unsigned seed) : node_(node), random_(seed) {}

  void Step(int step) {
    for (FakeGpu& gpu : node_.gpus()) {
      if (step == heal_at_[gpu.index()]) Heal(gpu);
      if (OneIn(10)) gpu.SetBusy(Below(3) * 0.5);
      if (OneIn(20)) ReplaceJob(gpu);
      if (OneIn(100)) gpu.RaiseXid(OneIn(2) ? 31 : 79);
      if (OneIn(20)) gpu.Set(&Readings::pcie_replays, Below(1000));
      if (OneIn(200)) gpu.SetEnergyCounter(0);
      // Each is lower than the last, so that no two of them pass for a counter that rises.
      if (OneIn(30))
        gpu.Inject(Function::kDeviceGetTotalEccErrors, Fault::Wild(808'334'905 - step).Once());
      if (OneIn(100)) gpu.Inject(Function::kDeviceGetTotalEnergyConsumption, Fault::Wild(0).Once());
      if (step > heal_at_[gpu.index()] && OneIn(25)) {
        heal_at_[gpu.index()] = step + 1 + Below(OneIn(3) ? 120 : 20);
        Sicken(gpu);
      }
    }
    if (OneIn(80))
      node_.gpu(Below(kGpus)).Inject(Function::kDeviceGetTemperature, Fault::Crash().Once());
    if (OneIn(300)) node_.ReloadDriver();
    // One GPU keeps leaving and rejoining the driver's list, and another crashes it for seconds.
    if (step % 50 == 49) {
      node_.gpu(0).SetListed(step % 100 == 99);
      node_.ReloadDriver();
    }
    if (step % 200 == 110) {
      node_.gpu(kGpus - 1).Inject(Function::kDeviceGetPowerUsage, Fault::Crash());
      heal_at_[kGpus - 1] = step + 35;
    }
  }

  static void Heal(FakeGpu& gpu) {
    gpu.Heal();
    gpu.SetListed(true);
  }

 private:
  int Below(int limit) { return static_cast<int>(random_() % limit); }
  bool OneIn(int odds) { return Below(odds) == 0; }

  void Sicken(FakeGpu& gpu) {
    const Fault faults[] = {Fault::Hang(),
                            Fault::Hang(),
                            Fault::HangForGood(),
                            Fault::Delay(milliseconds(30)),
                            Fault::Error(nvml::kGpuIsLost),
                            Fault::Error(nvml::kUnknown),
                            Fault::Error(nvml::kTimeout),
                            Fault::Garbage(),
                            Fault::Garbage(0x7F)};
    const Fault fault = faults[Below(std::size(faults))];
    if (OneIn(8)) {
      gpu.SetListed(false);
    } else {
      gpu.Inject(OneIn(3) ? static_cast<Function>(Below(fake::kFunctions)) : Function::kEvery,
                 fault);
    }
  }

  void ReplaceJob(FakeGpu& gpu) {
    const int pid = ++last_pid_;
    node_.EndProcess(std::exchange(jobs_[gpu.index()][Below(2)], pid));
    node_.AddProcess({.pid = pid, .cgroup = InJob(pid)});
    if (OneIn(30)) {
      // Whoever reads this process's cgroup blocks for good.
      const std::string cgroup = node_.files() / ("proc/" + std::to_string(pid) + "/cgroup");
      EXPECT_EQ(unlink(cgroup.c_str()), 0);
      EXPECT_EQ(mkfifo(cgroup.c_str(), 0644), 0);
    }
    gpu.AddProcess({.pid = pid, .busy = 0.5});
  }

  FakeNode& node_;
  std::mt19937 random_;
  int heal_at_[kGpus] = {};
  int jobs_[kGpus][2] = {};
  int last_pid_ = 100;
};

// Dates the readings: each GPU's reserved memory is the number of the current step.
class Calendar {
 public:
  void Turn(FakeNode& node) {
    const std::scoped_lock lock(mutex_);
    for (FakeGpu& gpu : node.gpus()) gpu.Set(&Readings::memory_reserved, begun_.size());
    begun_.push_back(WallSeconds());
  }

  // For how long a value had been untrue at `time`.
  double Staleness(double value, double time) {
    const std::scoped_lock lock(mutex_);
    const auto steps = static_cast<double>(begun_.size());
    if (value >= steps) return INFINITY;
    return value + 1 == steps ? 0 : time - begun_[static_cast<size_t>(value) + 1];
  }

 private:
  std::mutex mutex_;
  std::vector<double> begun_;
};

void ExpectTruthful(const Scrape& page, Calendar& calendar) {
  // The page's own time, so that a loaded machine is not taken for a stale gauge.
  const double time =
      page.Sum("gputally_source_last_success_timestamp_seconds", {{"source", "meminfo"}});
  for (const ScrapedSeries& dated : page.Find("gputally_gpu_memory_reserved_bytes")) {
    EXPECT_LT(calendar.Staleness(dated.value, time), kStaleSeconds) << dated;
  }
  const std::vector<ScrapedSeries> gpus = page.Find("gputally_gpu_up");
  EXPECT_EQ(gpus.size(), kGpus);
  for (const ScrapedSeries& up : gpus) {
    if (up.value == 1) continue;
    EXPECT_THAT(LiveGauges(page, up.Label("uuid")), testing::IsEmpty());
  }
  for (const ScrapedSeries& series : page.Find("gputally_gpu_temperature_celsius"))
    EXPECT_EQ(series.value, 35);
  EXPECT_EQ(page.Sum("gputally_gpu_ecc_errors_total"), 0);
  EXPECT_LT(page.series().size(), 4000);
}

// The most that the daemon and its children have used together.
struct Peak {
  void Measure(pid_t daemon) {
    std::vector<pid_t> family = ChildrenOf(daemon);
    children = std::max(children, family.size());
    family.push_back(daemon);
    Peak now;
    for (const pid_t pid : family) {
      now.descriptors += OpenFiles(pid).size();
      now.threads += StatusNumber(pid, "Threads");
      kib = std::max(kib, StatusNumber(pid, "VmRSS"));
    }
    descriptors = std::max(descriptors, now.descriptors);
    threads = std::max(threads, now.threads);
  }

  size_t children = 0;
  size_t descriptors = 0;
  double threads = 0;
  double kib = 0;  // Of the largest.
};

// The sanitizers keep freed memory for a while.
double AllowedGrowthKib() { return BinaryIsSanitized() ? 1024 * 1024 : 24 * 1024; }

TEST(Chaos, EveryScrapeStaysValidTruthfulAndBounded) {
  const unsigned seed = NumberFromEnvironment("GPUTALLY_TEST_CHAOS_SEED", 1);
  const auto steps =
      std::chrono::seconds(NumberFromEnvironment("GPUTALLY_TEST_CHAOS_SECONDS", 12)) / kStep;
  SCOPED_TRACE("seed " + std::to_string(seed));
  FakeNode node({.gpus = kGpus});
  Calendar calendar;
  calendar.Turn(node);
  const double start = WallSeconds();
  BlockablePipe log;
  const Daemon daemon(node, {.settings = {{"collect.interval", "100ms"},
                                          {"collect.timeout", "700ms"},
                                          {"owners.retain", "2s"},
                                          {"owners.max_series", "100"}},
                             .log_pipe = &log});
  ASSERT_TRUE(AllAreUp(daemon, kGpus));
  Peak calm;
  calm.Measure(daemon.pid());
  Peak peak;

  const ConstantScraper scraper(daemon,
                                [&](const Scrape& page) { ExpectTruthful(page, calendar); });
  Saboteur saboteur(node, seed);
  for (int step = 0; step < steps && !HasFailure(); ++step) {
    const auto next = std::chrono::steady_clock::now() + kStep;
    calendar.Turn(node);
    saboteur.Step(step);
    if (step % 100 == 20) log.Block();
    if (step % 100 == 80) log.Unblock();
    if (step % 5 == 0) peak.Measure(daemon.pid());
    std::this_thread::sleep_until(next);
  }
  log.Unblock();
  for (FakeGpu& gpu : node.gpus()) Saboteur::Heal(gpu);
  // The library lists a GPU that has come back only when it starts afresh.
  node.ReloadDriver("590.1");
  EXPECT_TRUE(daemon.Eventually("gputally_driver_info", {{"version", "590.1"}}, testing::Eq(1)));
  EXPECT_TRUE(AllAreUp(daemon, kGpus));

  const Scrape page = daemon.Page();
  for (const FakeGpu& gpu : node.gpus()) {
    // The gauge, which stands in while samples fail, is only an estimate.
    EXPECT_LE(page.Sum(kBusySeconds, Where(gpu)), 1.05 * gpu.TrueBusySeconds() + 0.5);
    EXPECT_LE(page.Sum(kObservedSeconds, Where(gpu)), WallSeconds() - start);
    EXPECT_LE(page.Sum("gputally_gpu_energy_joules_total", Where(gpu)),
              1.05 * gpu.TrueEnergyJoules());
  }
  EXPECT_LE(peak.children, 3);
  EXPECT_LE(peak.descriptors, 2 * calm.descriptors + 16);
  EXPECT_LE(peak.threads, 2 * calm.threads);
  EXPECT_LE(peak.kib, calm.kib + AllowedGrowthKib());
  std::cout << scraper.scrapes() << " scrapes, " << page.Sum("gputally_driver_restarts_total")
            << " restarts; at most " << peak.children << " children, " << peak.descriptors
            << " descriptors (from " << calm.descriptors << "), " << peak.threads
            << " threads (from " << calm.threads << "), " << peak.kib << " KiB (from " << calm.kib
            << ")\n";
}

}  // namespace
}  // namespace gputally
