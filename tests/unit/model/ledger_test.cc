#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>

#include "unit/model/simulated_gpu.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr double kRounding = 1e-4;
constexpr Duration kRetain = 1min;

// Sums the growth of a GPU's accounts as Prometheus would, across their births and deaths.
class Auditor {
 public:
  Charge sum;

  void Check(const SimulatedGpu& gpu) {
    for (const auto& [tenant, account] : gpu.accounts()) {
      const Ledger::Account& last = last_[tenant];
      const Charge before = last.shown_from == account.shown_from ? last.total : Charge();
      ASSERT_GE(account.total.busy, before.busy);
      ASSERT_GE(account.total.held, before.held);
      ASSERT_GE(account.total.joules, before.joules);
      sum.busy += account.total.busy - before.busy;
      sum.joules += account.total.joules - before.joules;
      if (tenant.instance == kWholeGpu) sum.held += account.total.held - before.held;
    }
    // One that goes before its time has been renamed, and its total was counted anew above.
    for (const auto& [tenant, last] : last_) {
      const bool expired = gpu.node_time() > std::max(last.last_charged, last.shown_from) + kRetain;
      const auto same = gpu.accounts().find(tenant);
      if (expired || (same != gpu.accounts().end() && same->second.shown_from == last.shown_from))
        continue;
      sum.busy -= last.total.busy;
      sum.joules -= last.total.joules;
      if (tenant.instance == kWholeGpu) sum.held -= last.total.held;
    }
    last_ = gpu.accounts();
    const Gpu& board = gpu.gpu();
    ASSERT_NEAR(sum.busy, *board.tally[Reading::kBusy], kRounding);
    ASSERT_NEAR(sum.joules + *gpu.totals().idle_joules, board.energy_meter.total(), kRounding);
    ASSERT_LE(sum.held, *board.tally[Reading::kObserved] + kRounding);
    ASSERT_LE(*gpu.totals().split_seconds, sum.busy + kRounding);
  }

 private:
  Ledger::Accounts last_;
};

size_t NamedAccounts(const std::deque<SimulatedGpu>& gpus) {
  size_t count = 0;
  for (const SimulatedGpu& gpu : gpus) {
    for (const auto& [tenant, account] : gpu.accounts()) {
      if (tenant.owner != Owner::Unknown() && tenant.owner != Owner::Other()) ++count;
    }
  }
  return count;
}

class RandomChurn : public testing::TestWithParam<unsigned> {
 protected:
  int Below(int limit) { return std::uniform_int_distribution(0, limit - 1)(random_); }
  bool OneIn(int times) { return Below(times) == 0; }
  std::string Job() { return std::to_string(Below(6)); }

  Owner Somebody() {
    if (OneIn(8)) return Owner::Unknown();
    return {.user = "u" + std::to_string(Below(5)), .slurm_job = OneIn(2) ? Job() : ""};
  }

  void Stir(Node& node, SimulatedGpu& gpu) {
    std::erase_if(gpu.processes, [&](const GpuProcess&) { return OneIn(4); });
    if (OneIn(2)) {
      gpu.processes.push_back(ProcessOf(++last_pid_, Somebody(), OneIn(10) ? 1 : kWholeGpu));
      if (!OneIn(3)) gpu.activity[last_pid_] = Below(101) / 100.0;
    }
    if (OneIn(10)) {
      node.scheduler().RestoreLease(
          {.process = {Below(3)}, .owner = Somebody(), .gpus = {gpu.uuid()}, .start = gpu.now()},
          gpu.now());
    }
    if (OneIn(3)) node.scheduler().EndLease(Below(3), gpu.now() + Below(1000) * 1ms);
    if (OneIn(10)) jobs_.push_back(MappedJob(gpu.gpu().number, Job(), OneIn(4) ? 1 : kWholeGpu));
    if (OneIn(15)) jobs_.clear();
    MapJobs(node, jobs_);
    gpu.listed = !OneIn(20);
    gpu.watts = OneIn(20) ? 0 : 70 + Below(600);
  }

 private:
  std::mt19937 random_{GetParam()};
  int last_pid_ = 0;
  std::vector<Allocation> jobs_;
};

TEST_P(RandomChurn, EveryBusySecondAndJouleGoesToExactlyOneAccount) {
  LedgerOptions options{.settle = Below(5) * 1s, .retain = kRetain, .max_series = 3U + Below(40)};
  if (OneIn(2)) options.labels = {OneIn(2) ? "user" : "slurm_job"};
  Node node = NodeWithOwners(options);
  std::deque<SimulatedGpu> gpus;
  for (int i = 0; i < 2; ++i) gpus.emplace_back(node, i);
  std::vector<Auditor> auditors(gpus.size());

  for (int step = 0; step < 600; ++step) {
    const Duration length = OneIn(50) ? 20s : (1 + Below(1000)) * 1ms;
    const bool report = OneIn(3);
    for (size_t i = 0; i < gpus.size(); ++i) {
      Stir(node, gpus[i]);
      gpus[i].Tick(OneIn(3) ? 0 : Below(101) / 100.0, length);
      if (!report) continue;
      gpus[i].Report();
      ASSERT_NO_FATAL_FAILURE(auditors[i].Check(gpus[i])) << "step " << step;
      ASSERT_LE(NamedAccounts(gpus), options.max_series);
    }
  }
  EXPECT_GT(auditors[0].sum.held, 0);
}

INSTANTIATE_TEST_SUITE_P(Ledger, RandomChurn, testing::Range(1U, 13U));

TEST(Ledger, TenThousandShortJobsAreCappedExpireAndSumUp) {
  constexpr int kGpus = 8;
  constexpr int kJobsEach = 1250;
  constexpr size_t kCap = 100;
  Node node = NodeWithOwners({.settle = 10s, .retain = 1min, .max_series = kCap});
  std::deque<SimulatedGpu> gpus;
  for (int i = 0; i < kGpus; ++i) gpus.emplace_back(node, i);
  std::vector<Auditor> auditors(kGpus);

  size_t most = 0;
  for (int job = 0; job < kGpus * kJobsEach; ++job) {
    SimulatedGpu& gpu = gpus[job % kGpus];
    gpu.Host({ProcessOf(job + 1, {.user = "ada", .slurm_job = std::to_string(job)})});
    gpu.Tick(1, 2s);
    gpu.Host({});
    gpu.Run(1, 0);
    ASSERT_NO_FATAL_FAILURE(auditors[job % kGpus].Check(gpu));
    if (job % kGpus == 0) most = std::max(most, NamedAccounts(gpus));
  }
  EXPECT_EQ(most, kCap);
  for (int i = 0; i < kGpus; ++i) {
    EXPECT_NEAR(auditors[i].sum.busy, 2 * kJobsEach, kRounding);
    EXPECT_NEAR(auditors[i].sum.held, 2 * kJobsEach, kRounding);
    EXPECT_EQ(gpus[i].Of(Owner::Unknown()).busy, 0);
  }
  node.Advance(node.now() + 71s);
  for (const SimulatedGpu& gpu : gpus) EXPECT_TRUE(gpu.accounts().empty());
}

TEST(Ledger, AnAccountIsRetainedFromTheLaterOfItsSettlingAndItsLastCharge) {
  Node node = NodeWithOwners({.settle = 75s, .retain = 5min, .max_series = 10});
  SimulatedGpu gpu(node, 0);
  gpu.Host({ProcessOf(1, {.user = "ada"})});
  gpu.Run(2, 1);
  gpu.Host({});
  gpu.Run(370, 0);
  EXPECT_EQ(gpu.accounts().size(), 1U);
  gpu.Run(5, 0);
  EXPECT_TRUE(gpu.accounts().empty());
}

TEST(Ledger, AnOwnerLeavesOtherWhenThereIsRoomAndTakesNothingAlong) {
  const Owner bob{.user = "bob"};
  Node node = NodeWithOwners({.retain = 10s, .max_series = 1});
  SimulatedGpu gpu(node, 0);
  gpu.Host({ProcessOf(1, {.user = "ada"})});
  gpu.Run(1, 1);
  gpu.Host({ProcessOf(2, bob)});
  gpu.Run(15, 1);
  EXPECT_NEAR(gpu.Of(bob).busy, 4, kRounding);
  EXPECT_NEAR(gpu.Of(Owner::Other()).busy, 11, kRounding);
}

}  // namespace
}  // namespace gputally
