#pragma once

#include <string_view>
#include <utility>

#include "model/devices/reading.h"
#include "sources/nvml/board.h"
#include "sources/nvml/counter_reader.h"

namespace gputally::nvml {

inline constexpr double kMaxMilliwatts = 1e7;
inline constexpr double kMaxMemoryBytes = 0x1p48;

// Reads the plain gauges and hardware counters of one GPU, each at its own pace.
class ScalarReader {
 public:
  ScalarReader(const Options& options, std::string_view driver_version, CounterReader& counters);

  // The slow readings are read only if `slow_due`; else they are as last read.
  Readings Read(Board& board, bool slow_due);

  // Whether the board said, at the last Read, that it has no memory of its own.
  bool has_unified_memory() const { return unified_memory_; }

 private:
  void ReadThermalTimes(Board& board, bool slow_due);

  const Options& options_;
  CounterReader& counters_;
  std::pair<int, int> driver_;
  bool unified_memory_ = false;
  int paces_to_skip_ = 0;
  Readings kept_;
  EnumArray<Reading, Return> results_;
};

// `device` is the board's handle or a MIG instance's. False if it has no memory of its own.
bool ReadMemory(Board& board, Device device, Readings& readings);

}  // namespace gputally::nvml
