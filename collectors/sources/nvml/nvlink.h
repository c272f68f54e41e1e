#pragma once

#include <map>

#include "model/devices/report.h"
#include "sources/nvml/board.h"
#include "sources/nvml/counter_reader.h"

namespace gputally::nvml {

// Reads the NVLinks of one GPU. Each link costs several calls, so only traffic is read every time.
class NvLinkReader {
 public:
  explicit NvLinkReader(CounterReader& counters) : counters_(counters) {}

  void Read(Board& board, bool slow_due, GpuReport& report);

 private:
  void ReadLinks(Board& board);

  CounterReader& counters_;
  std::map<int, Readings> links_;
};

}  // namespace gputally::nvml
