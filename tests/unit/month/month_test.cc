// Holds a node's bill against the truth, through a seeded story of jobs and mishaps in simulated
// time. docs/testing.md tells how to run a whole month.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/text.h"
#include "support/variable.h"
#include "unit/month/simulated_daemon.h"
#include "unit/month/simulation.h"

namespace gputally::month {
namespace {

using namespace std::chrono_literals;
using enum Mishap::Kind;
using Sums = std::map<std::string, double>;

constexpr double kTolerance = 0.001;

struct Outcome {
  Story story;
  Record record;
};

Owner OwnerIn(const Report::Row& row) {
  return {.user = row.values[0], .k8s_namespace = row.values[2], .account = row.values[1]};
}

// Keeps the kinds that GPUTALLY_TEST_MONTH_MISHAPS names, if it is set.
std::vector<Mishap::Kind> Chosen(std::vector<Mishap::Kind> kinds) {
  const char* names = std::getenv("GPUTALLY_TEST_MONTH_MISHAPS");
  if (names == nullptr) return kinds;
  std::erase_if(kinds, [&](Mishap::Kind kind) {
    return std::ranges::count(Split(names, ","), kMishapNames[static_cast<size_t>(kind)]) == 0;
  });
  return kinds;
}

Outcome Play(std::vector<Mishap::Kind> kinds, bool is_harmless) {
  const std::chrono::days length(NumberFromEnvironment("GPUTALLY_TEST_MONTH_DAYS", 2));
  const bool is_short = length <= 48h;
  const std::chrono::seconds quiet_pace(
      NumberFromEnvironment("GPUTALLY_TEST_MONTH_QUIET_SECONDS", is_short ? 1800 : 300));
  Outcome outcome{MakeStory({.seed = NumberFromEnvironment("GPUTALLY_TEST_MONTH_SEED", 1),
                             .length = length,
                             .kinds = Chosen(std::move(kinds)),
                             .between_mishaps = is_short ? 3h : 12h,
                             .is_harmless = is_harmless})};
  outcome.record = Simulate(outcome.story, std::clamp<Duration>(quiet_pace, kInterval, 30min));
  fmt::print("{} runs, {} mishaps, {} steps; the report says that up to {:.0f} s are missing\n",
             outcome.story.runs.size(), outcome.story.mishaps.size(), outcome.record.steps,
             outcome.record.report.missing_seconds);
  return outcome;
}

// No payer is billed over 0.1% too much. What they lack beyond 0.1% is at most `missing` in all.
void ExpectTrueBill(const Outcome& outcome, double missing) {
  Sums billed;
  for (const Report::Row& row : outcome.record.report.rows)
    billed[PayerOf(OwnerIn(row))] += row.amounts.held;
  const Sums most = MostHeldSeconds(outcome.story);
  double lacking = 0;
  double total = 0;
  for (const auto& [payer, truth] : TrueHeldSeconds(outcome.story)) {
    fmt::print("{:<17} held {:>9.0f} s, billed {:>+8.0f} s ({:+.3f}%)\n", payer, truth,
               billed[payer] - truth, 100 * (billed[payer] - truth) / truth);
    EXPECT_LE(billed[payer], most.at(payer) + kTolerance * truth) << payer;
    lacking += std::max(0.0, (1 - kTolerance) * truth - billed[payer]);
    total += truth;
  }
  EXPECT_LE(lacking, missing);
  // Every GPU that was used had been given to a payer.
  EXPECT_LE(billed["nobody"], kTolerance * total + missing);
}

// By account, by namespace and, outside pods, by user.
void ExpectAgreement(const Record& record) {
  const auto add = [](Sums& sums, const Owner& owner, const Amounts& amounts) {
    if (amounts.held < 1e-6) return;
    sums[PayerOf(owner) + (owner.k8s_namespace.empty() ? " user=" + owner.user : "")] +=
        amounts.held;
  };
  Sums report;
  for (const Report::Row& row : record.report.rows) add(report, OwnerIn(row), row.amounts);
  Sums receipts;
  for (const Receipt& receipt : record.receipts) {
    for (const Receipt::Gpu& gpu : receipt.gpus) add(receipts, receipt.job.owner, gpu.use.amounts);
  }
  Sums counters;
  for (const auto& [key, total] : record.counters) {
    add(counters, {.user = key.user, .k8s_namespace = key.k8s_namespace, .account = key.account},
        total.amounts);
  }
  Sums months;
  for (const auto& [id, line] : record.months) add(months, line.item.Payer(), line.amounts);
  for (const WaitingUsage& usage : record.waiting) add(months, usage.item.Payer(), usage.amounts);
  for (const Sums* sums : {&report, &receipts, &counters, &months}) {
    for (const auto& [name, seconds] : Sums(*sums)) {
      EXPECT_NEAR(receipts[name], report[name], 0.01) << name;
      EXPECT_NEAR(counters[name], report[name], 0.01) << name;
      EXPECT_NEAR(months[name], report[name], 0.01) << name;
    }
    if (testing::Test::HasFailure()) break;
  }
}

// Each run that lasted over an interval has a receipt with its length.
void ExpectTrueLengths(const Outcome& outcome) {
  std::map<Owner, std::multiset<double>> lengths;
  for (const Receipt& receipt : outcome.record.receipts) {
    EXPECT_FALSE(receipt.job.running) << OwnerText(receipt.job.owner);
    lengths[receipt.job.owner.JobKey()].insert(Seconds(receipt.job.end - receipt.job.start));
  }
  for (const Run& run : outcome.story.runs) {
    const double length = Seconds(run.held.to - run.held.from);
    // While Slurm's answer is late, a shard's time stays with the other shards of its GPU.
    if (length <= Seconds(kInterval) || run.places.front() == kShardedPlace) continue;
    // Slurm no longer names the GPUs of a job that has ended, so the report calls its time missing.
    if (length <= Seconds(run.answer_delay + kInterval)) continue;
    EXPECT_THAT(lengths[run.owner.JobKey()],
                testing::Contains(testing::DoubleNear(length, 2 * Seconds(kInterval))))
        << OwnerText(run.owner) << ", from " << Seconds(run.held.from) << " s";
  }
}

// All that can be lacking, had every mishap hidden every job.
double MostMissingIn(const Story& story) {
  double seconds = 0;
  for (const Mishap& mishap : story.mishaps)
    seconds += kMostHolders * Seconds(mishap.span.to - mishap.span.from + kRecovery);
  return seconds;
}

// What the report calls missing, and the jobs that lay wholly in what it calls unobserved.
double ToldAsLacking(const Outcome& outcome) {
  const Report& report = outcome.record.report;
  const double unknowable = UnknowableSeconds(outcome.story);
  fmt::print("{:.0f} s were held by jobs that lay wholly in a stop\n", unknowable);
  EXPECT_LE(unknowable, report.unobserved_seconds * std::size(kPlaces));
  return report.missing_seconds + unknowable;
}

TEST(Month, IfNoJobEndsDuringAMishapEveryBillIsWithinATenthOfAPercent) {
  const Outcome outcome = Play({kStop, kKill, kPause, kPauseThenStop, kControllerDown, kClockJump,
                                kClockAtStart, kReboot, kClockAtBoot},
                               /*is_harmless=*/true);
  ExpectTrueBill(outcome, /*missing=*/0);
  ExpectAgreement(outcome.record);
  ExpectTrueLengths(outcome);
}

TEST(Month, WhatMishapsHideIsToldAsMissing) {
  const Outcome outcome = Play({kRestore, kStop, kClockAtStart, kKill, kPauseThenStop, kClockJump,
                                kControllerDown, kPause, kReboot, kClockAtBoot},
                               /*is_harmless=*/false);
  ExpectTrueBill(outcome, ToldAsLacking(outcome));
  EXPECT_LE(outcome.record.report.missing_seconds, MostMissingIn(outcome.story));
  ExpectAgreement(outcome.record);
}

// The counters keep what the tables lose, so the two need not agree.
TEST(Month, WhatBadPagesDestroyIsToldAsMissing) {
  const Outcome outcome = Play({kBadPage, kKill, kRestore, kStop, kClockJump, kPause, kReboot},
                               /*is_harmless=*/false);
  ExpectTrueBill(outcome, ToldAsLacking(outcome));
}

}  // namespace
}  // namespace gputally::month
