#include "tester/test_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "model/boards/board_log.h"

namespace gputally {
namespace {

constexpr double kOftenHot = 0.1;  // Of the reports.
// A weak cell is corrected now and then on any board.
constexpr double kManyCorrectedErrors = 10;

Readings EccTotalsOf(const Gpu& gpu) {
  Readings totals;
  for (const Reading reading : {Reading::kEccCorrected, Reading::kEccUncorrected}) {
    if (gpu.tally.Latest(reading)) totals[reading] = gpu.tally.Total(reading);
  }
  return totals;
}

}  // namespace

size_t CountWorkers(const Gpu& gpu) {
  return std::ranges::count(gpu.processes, false, &GpuProcess::background);
}

TestWatch::TestWatch(const Gpu& gpu, size_t own_processes)
    : own_processes_(own_processes),
      last_report_(gpu.last_report),
      first_(EccTotalsOf(gpu)),
      last_(first_),
      measures_(MeasuresOf(gpu, /*is_loaded=*/false, /*others_are_whole=*/false)) {}

void TestWatch::See(const Gpu& gpu, bool others_are_whole) {
  using enum Reading;
  if (std::exchange(last_report_, gpu.last_report) == gpu.last_report || !gpu.up()) return;
  // In a container the test's own process has another pid, so processes are only counted.
  somebody_came_ |= CountWorkers(gpu) > own_processes_;
  const Tally& tally = gpu.tally;
  TakeBest(measures_, MeasuresOf(gpu, gpu.IsLoaded(), others_are_whole));
  // A cap makes it vary with the work; the test measures the true clock.
  measures_[Measure::kLoadedClock].reset();
  last_ = EccTotalsOf(gpu);
  for (const Reading count : {kEccCorrected, kEccUncorrected}) {
    if (!first_[count]) first_[count] = last_[count];
  }
  was_capped_ |= tally[kThrottledSwPowerCap] == 1 || tally[kThrottledApplicationsClocks] == 1;
  ++reports_;
  if (tally[kThrottledSwThermal] == 1 || tally[kThrottledHwThermal] == 1 ||
      tally[kThrottledHwPowerBrake] == 1) {
    ++hot_reports_;
  }
  if (tally[kPower]) watts_ = watts_.value_or(0) + *tally[kPower];
  celsius_ = std::max(celsius_, tally[kTemperature]);
}

void TestWatch::AddTo(TestRun& run) const {
  TakeBest(run.measures, measures_);
  run.was_shared = somebody_came_;
  run.was_capped = was_capped_;
  run.most_celsius = celsius_;
  if (watts_) run.mean_watts = *watts_ / reports_;
  const auto rise = [this](Reading reading) {
    return last_[reading].value_or(0) - first_[reading].value_or(0);
  };
  if (const double count = rise(Reading::kEccUncorrected); count > 0)
    run.wrong.push_back(fmt::format("{} new errors that ECC could not correct", count));
  if (const double count = rise(Reading::kEccCorrected); count >= kManyCorrectedErrors)
    run.weak.push_back(fmt::format("{} new errors that ECC corrected", count));
  if (hot_reports_ > kOftenHot * reports_) {
    run.weak.push_back(fmt::format("heat or the power brake slowed it for {}% of the time",
                                   100 * hot_reports_ / reports_));
  }
}

}  // namespace gputally
