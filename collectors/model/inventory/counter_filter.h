#pragma once

#include <map>
#include <optional>

#include "model/inventory/report.h"
#include "model/time.h"

namespace gputally {

// Keeps wild values of one GPU's hardware counters away from its totals and its health. A small
// rise passes at once. A leap or a fall is held back until the next read confirms it, and the last
// accepted value stands in meanwhile. Not thread-safe.
class CounterFilter {
 public:
  // Replaces each hardware counter of the GPU and its links by its accepted value, and adds the
  // values that proved false to the invalid readings.
  GpuReport Apply(GpuReport report, Time now);

 private:
  struct Counter {
    // Returns whether this read showed that the one before it was false.
    bool Read(Reading reading, double value, Time now);
    bool IsOrdinary(Reading reading, double value, Time now) const;
    void Accept(double value, Time now);

    std::optional<double> accepted;
    std::optional<double> doubted;
    Time accepted_at;
    double last_rise = 0;
  };
  using Counters = std::map<Reading, Counter>;

  Counters board_;
  std::map<int, Counters> links_;
};

}  // namespace gputally
