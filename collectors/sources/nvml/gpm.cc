#include "sources/nvml/gpm.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

namespace gputally::nvml {
namespace {

// GPM needs this long between samples.
constexpr Duration kShortestSpan = std::chrono::milliseconds(110);
constexpr double kActiveFrom = 0.01;  // Of the time.

struct Rate {
  unsigned id;
  Reading reading;
  bool GpmReader::Wanted::* part;
  double factor;  // To our unit, a second.
  double max;
};

constexpr Rate Percent(unsigned id, Reading reading) {
  // The driver's time base is not quite ours, so a full load can read a little over 100.
  return {id, reading, &GpmReader::Wanted::activity, 0.01, 105};
}

constexpr Rate MibPerSecond(unsigned id, Reading reading) {
  return {id, reading, &GpmReader::Wanted::pcie, 1 << 20, 1e6};
}

constexpr Rate kRates[] = {
    Percent(kGpmGraphics, Reading::kGraphicsActive),
    Percent(kGpmSm, Reading::kSmActive),
    Percent(kGpmSmOccupancy, Reading::kSmOccupancy),
    Percent(kGpmTensor, Reading::kTensorActive),
    Percent(kGpmFp16, Reading::kFp16Active),
    Percent(kGpmFp32, Reading::kFp32Active),
    Percent(kGpmFp64, Reading::kFp64Active),
    Percent(kGpmInteger, Reading::kIntegerActive),
    Percent(kGpmDram, Reading::kDramActive),
    MibPerSecond(kGpmPcieTx, Reading::kPcieTransmitted),
    MibPerSecond(kGpmPcieRx, Reading::kPcieReceived),
};

}  // namespace

GpmReader::~GpmReader() {
  for (GpmSample sample : {earlier_, later_}) {
    if (sample != nullptr) board_.nvml().GpmSampleFree(sample);
  }
}

void GpmReader::Read(Wanted wanted, Readings& readings, Duration least_span) {
  if (!sample_time_) {
    // Without a second sample the counters would be missing from the page after every restart.
    last_ = {};
    least_span = {};
    if (!TakeSample()) return NoteResult(false);
    std::this_thread::sleep_for(kShortestSpan);
  }
  if (const Time before = *sample_time_;
      Clock::now() - before >= std::max(least_span, kShortestSpan)) {
    last_ = TakeSample() ? Compare(wanted, Seconds(*sample_time_ - before)) : Readings();
    NoteResult(last_[Reading::kProfiled] || last_[Reading::kPcieReceived]);
    const double least = kActiveFrom * last_[Reading::kProfiled].value_or(0);
    working_ = last_[Reading::kDramActive] > least;
    idle_ = !working_ && last_[Reading::kGraphicsActive] <= least;
  }
  for (const Reading reading : Readings::Keys()) {
    if (last_[reading]) readings[reading] = std::exchange(*last_[reading], 0);
  }
}

void GpmReader::NoteResult(bool worked) {
  failure_ = worked ? "" : board_.last_failure();
  if (!worked && !board_.failed()) failure_.reset();
}

bool GpmReader::TakeSample() {
  const Library& nvml = board_.nvml();
  std::swap(earlier_, later_);
  sample_time_.reset();
  if (later_ == nullptr && !board_.Call(nvml.GpmSampleAlloc, &later_)) return false;
  const Return result = instance_ == kWholeGpu
                            ? nvml.GpmSampleGet(board_.handle(), later_)
                            : nvml.GpmMigSampleGet(board_.handle(), instance_, later_);
  if (result == kSuccess) sample_time_ = Clock::now();
  return board_.Check(instance_ == kWholeGpu ? nvml.GpmSampleGet.name : nvml.GpmMigSampleGet.name,
                      result);
}

Readings GpmReader::Compare(Wanted wanted, double seconds) {
  GpmMetrics request{.version = kGpmVersion, .earlier = earlier_, .later = later_};
  std::vector<const Rate*> rates;
  for (const Rate& rate : kRates) {
    if (!(wanted.*rate.part)) continue;
    request.metrics[request.count++].id = rate.id;
    rates.push_back(&rate);
  }
  Readings increments;
  if (!board_.Call(board_.nvml().GpmMetricsGet, &request)) return increments;
  for (size_t i = 0; i < rates.size(); ++i) {
    const Rate& rate = *rates[i];
    const GpmMetric& metric = request.metrics[i];
    if (!board_.Check(fmt::format("GPM metric {}", rate.id), metric.result)) continue;
    if (!board_.Within(metric.value, rate.max)) continue;
    increments[rate.reading] = metric.value * rate.factor * seconds;
    if (rate.part == &Wanted::activity) increments[Reading::kProfiled] = seconds;
  }
  return increments;
}

bool SupportsGpm(Board& board) {
  GpmSupport support{.version = kGpmVersion};
  return board.Call(board.nvml().GpmQueryDeviceSupport, board.handle(), &support) &&
         support.supported != 0;
}

}  // namespace gputally::nvml
