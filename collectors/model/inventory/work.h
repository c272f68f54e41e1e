#pragma once

#include <algorithm>
#include <optional>

#include "model/inventory/reading.h"

// Work is more than busy time, which leaves out the video encoder and decoder.
namespace gputally {

// A load up to this share of the time is no work.
inline constexpr double kIdleBelow = 0.01;

// The share in use of the busier of the two; 0 if the GPU does not tell. Takes Readings or a Tally.
template <typename Gauges>
double VideoLoad(const Gauges& gauges) {
  return std::max(gauges[Reading::kEncoderUtilization].value_or(0),
                  gauges[Reading::kDecoderUtilization].value_or(0));
}

// The greater of a report's busy share and its video load. Nothing if it observed no time, as when
// it falls between two samples.
inline std::optional<double> LoadIn(const Readings& readings) {
  const double observed = readings[Reading::kObserved].value_or(0);
  if (observed <= 0) return std::nullopt;
  return std::max(readings[Reading::kBusy].value_or(0) / observed, VideoLoad(readings));
}

}  // namespace gputally
