#include "model/health/stall_meter.h"

#include <algorithm>
#include <utility>

#include "model/inventory/work.h"

namespace gputally {
namespace {

using enum Reading;

constexpr double kKernelRunsFrom = 0.9;
// The smallest honest load measured, 128 x 128 products, keeps the FP32 pipes 1.25% active.
constexpr double kPipeWorksFrom = 0.001;
// A kernel that only polls shows 0.7 MB/s over PCIe.
constexpr double kDataMovesFrom = 10e6;
// Polling uses the integer pipes too: up to 0.14 of the time in which a multiprocessor is active,
// and 0.6 for each share of occupancy. Integer work reaches 0.75 of the first with many warps, and
// 3.4 of the second with few.
constexpr double kIntegerWorkOfSm = 0.25;
constexpr double kIntegerWorkOfOccupancy = 2;

bool DoesIntegerWork(const Rates& rates) {
  const double integer = rates[kIntegerActive].value_or(0);
  const auto exceeds = [&](double factor, Reading base) {
    return rates[base] > 0 && integer >= factor * *rates[base];
  };
  return exceeds(kIntegerWorkOfSm, kSmActive) || exceeds(kIntegerWorkOfOccupancy, kSmOccupancy);
}

bool CanTell(const Rates& rates) {
  return rates[kGraphicsActive] && rates[kTensorActive] && rates[kFp32Active] && rates[kDramActive];
}

bool LooksStalled(const Tally& tally, const Rates& rates) {
  const auto works = [&](Reading pipe) { return rates[pipe] >= kPipeWorksFrom; };
  const double traffic = rates[kPcieTransmitted].value_or(0) + rates[kPcieReceived].value_or(0) +
                         rates.nvlink().value_or(0);
  constexpr Reading kPipes[] = {kTensorActive, kFp16Active, kFp32Active, kFp64Active, kDramActive};
  return rates[kGraphicsActive] >= kKernelRunsFrom && std::ranges::none_of(kPipes, works) &&
         !DoesIntegerWork(rates) && traffic < kDataMovesFrom && VideoLoad(tally) == 0;
}

}  // namespace

double StallMeter::Update(const Tally& tally, const Rates& rates, Duration grace) {
  if (CanTell(rates)) total_ = total_.value_or(0);
  if (!CanTell(rates) || !LooksStalled(tally, rates)) {
    Interrupt();
    return 0;
  }
  suspected_ += tally.Latest(kProfiled).value_or(0);
  stalled_ = stalled_ || suspected_ >= Seconds(grace);
  const double seconds = stalled_ ? std::exchange(suspected_, 0) : 0;
  *total_ += seconds;
  return seconds;
}

void StallMeter::Interrupt() {
  suspected_ = 0;
  stalled_ = false;
}

}  // namespace gputally
