#include "model/devices/stall_meter.h"

#include <algorithm>
#include <utility>

#include "model/devices/work.h"

namespace gputally {
namespace {

using enum Reading;

constexpr double kKernelRunsFrom = 0.9;
// The smallest honest load measured, 128 x 128 products, keeps the FP32 pipes 1.25% active.
constexpr double kPipeWorksFrom = 0.001;
// A kernel that only polls shows 0.7 MB/s over PCIe.
constexpr double kDataMovesFrom = 10e6;

bool CanTell(const Rates& rates) {
  return rates[kGraphicsActive] && rates[kTensorActive] && rates[kFp32Active] && rates[kDramActive];
}

bool LooksStalled(const Tally& tally, const Rates& rates) {
  const auto works = [&](Reading pipe) { return rates[pipe] >= kPipeWorksFrom; };
  const double traffic = rates[kPcieTransmitted].value_or(0) + rates[kPcieReceived].value_or(0) +
                         rates.nvlink().value_or(0);
  constexpr Reading kPipes[] = {kTensorActive, kFp16Active, kFp32Active, kFp64Active, kDramActive};
  return rates[kGraphicsActive] >= kKernelRunsFrom && std::ranges::none_of(kPipes, works) &&
         traffic < kDataMovesFrom && VideoLoad(tally) == 0;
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
