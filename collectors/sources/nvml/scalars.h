#pragma once

#include <string_view>
#include <utility>

#include "model/inventory/reading.h"
#include "sources/nvml/board.h"
#include "sources/nvml/counter_reader.h"

namespace gputally::nvml {

inline constexpr double kMaxMemoryBytes = 0x1p48;

// Reads the plain gauges and hardware counters of one GPU, each at its own pace.
class ScalarReader {
 public:
  ScalarReader(const Options& options, std::string_view driver_version, CounterReader& counters);

  // The slow readings are read only if `slow_due`; else they are as last read.
  GpuReport Read(Board& board, bool slow_due);

 private:
  void ReadThermalTimes(Board& board, bool slow_due);

  const Options& options_;
  CounterReader& counters_;
  std::pair<int, int> driver_;
  int paces_to_skip_ = 0;
  unsigned slow_paces_ = 0;
  Readings kept_;
  EnumArray<Reading, bool> ever_read_;
  EnumArray<Reading, bool> failed_;
  EnumArray<Reading, Return> results_;
};

// In watts, and in joules.
std::optional<double> ReadPower(Board& board);
std::optional<double> ReadEnergyCounter(Board& board);

// `device` is the board's handle or a MIG instance's. False if it has no memory of its own.
bool ReadMemory(Board& board, Device device, Readings& readings);

}  // namespace gputally::nvml
