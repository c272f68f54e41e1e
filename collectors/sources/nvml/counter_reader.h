#pragma once

#include <functional>
#include <optional>
#include <set>
#include <utility>

#include "model/inventory/report.h"
#include "sources/nvml/board.h"

namespace gputally::nvml {

using ReadCounter = std::function<std::optional<double>()>;

// Checks a counter's value by reading it again: the middle one of three cannot be a lone wild one.
// Nothing if it cannot be read again.
std::optional<double> Recheck(Board& board, double value, const ReadCounter& read);

// The way to read one GPU's hardware counters. The serving process judges each value by the reads
// before and after it (see CounterFilter). So it must know which values are real reads, and a first
// value, with none before it, is rechecked here.
class CounterReader {
 public:
  explicit CounterReader(Board& board) : board_(board) {}

  std::optional<double> Read(Reading reading, const ReadCounter& read, unsigned link = 0);

  // Marks the counters that have not been read since the previous report.
  void Finish(GpuReport& report);

 private:
  Board& board_;
  std::set<std::pair<Reading, unsigned>> known_;  // With the link's number.
  EnumArray<Reading, bool> read_;
};

}  // namespace gputally::nvml
