#include "sources/nvml/load_reader.h"

#include <algorithm>
#include <utility>

namespace gputally::nvml {
namespace {

// The buffer holds 14 s, so this leaves room for one slow call.
constexpr Duration kDrainPeriod = std::chrono::seconds(6);
// The gauge tells of the last second at most.
constexpr Duration kLongestGaugeSpan = std::chrono::seconds(1);
constexpr unsigned kMaxSamples = 512;

}  // namespace

void LoadReader::DrainIfOverdue() {
  if (drain_time_ && Clock::now() - *drain_time_ > kDrainPeriod) Drain();
}

void LoadReader::Read(Readings& readings, Timeline& timeline) {
  Drain();
  if (const std::optional<Utilization> gauge = ReadGauge()) {
    readings[Reading::kUtilization] = gauge->gpu / 100.0;
    readings[Reading::kMemoryUtilization] = Scaled(board_.Within(gauge->memory, 100), 0.01);
  }
  if (from_samples_ || gauge_time_) readings[Reading::kBusyFromSamples] = from_samples_;
  if (!readings[Reading::kBusyFromSamples] && spans_.empty()) return;

  double observed = 0;
  double busy = 0;
  for (const Span& span : spans_) {
    observed += span.observed;
    busy += span.busy;
    if (span.busy > 0) timeline.AddBusy(span.middle, span.busy);
  }
  spans_.clear();
  readings[Reading::kObserved] = observed;
  readings[Reading::kBusy] = busy;
}

void LoadReader::Rest() {
  drain_time_.reset();
  gauge_time_.reset();
}

void LoadReader::Drain() {
  drain_time_.reset();  // The call below runs DrainIfOverdue.
  Sample buffer[kMaxSamples];
  unsigned type = 0;
  unsigned count = kMaxSamples;
  const Time asked = Clock::now();
  // The whole buffer costs no more than its new part, and shows if the clock was set back.
  if (!board_.Call(board_.nvml().DeviceGetSamples, board_.handle(), kGpuUtilizationSamples, 0ULL,
                   &type, &count, buffer)) {
    count = 0;
  }
  const Time now = Clock::now();
  const auto wall_now =
      std::chrono::floor<Duration>(std::chrono::system_clock::now().time_since_epoch());
  drain_time_ = now;
  // One failure loses nothing: the next read finds the same samples in the buffer.
  const Return answer = board_.last_result();
  const bool failed = answer != kSuccess && answer != kNotFound && answer != kNotSupported;
  if (!std::exchange(failed_before_, failed) && failed) return;

  std::vector<UtilizationSample> samples;
  for (const Sample& sample : std::span(buffer, std::min(count, kMaxSamples))) {
    const std::optional<double> percent = NumberOf(sample.value, type);
    const bool valid = percent >= 0 && percent <= 100;
    samples.push_back({Duration(sample.timestamp),
                       valid ? std::optional(RatioOfSample(*percent)) : std::nullopt});
  }
  clock_.Observe(samples, {asked, now, wall_now});
  const Duration driver_now = clock_.At(now);
  const BusyMeter::Result result = meter_.Advance(std::move(samples), driver_now);
  board_.CountInvalid(result.invalid);
  from_samples_ = result.flowing;
  for (const BusySpan& span : result.spans) {
    const auto half =
        std::chrono::floor<Duration>(std::chrono::duration<double>(span.observed / 2));
    spans_.push_back({now - (driver_now - span.end) - half, span.observed, span.busy});
  }
}

std::optional<Utilization> LoadReader::ReadGauge() {
  std::optional<Utilization> gauge =
      board_.Get<Utilization>(board_.nvml().DeviceGetUtilizationRates);
  if (gauge && !board_.Within(gauge->gpu, 100)) gauge.reset();
  const Time now = Clock::now();
  if (gauge && polls_gauge() && now - *gauge_time_ <= kLongestGaugeSpan) {
    const double seconds = Seconds(now - *gauge_time_);
    spans_.push_back({now, seconds, seconds * (gauge->gpu / 100.0)});
  }
  // While samples flow the time is theirs, so that none is counted from both.
  gauge_time_ = gauge && !from_samples_ ? std::optional(now) : std::nullopt;
  return gauge;
}

}  // namespace gputally::nvml
