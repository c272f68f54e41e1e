#pragma once

#include <map>
#include <vector>

#include "model/inventory/report.h"
#include "sources/nvml/board.h"
#include "sources/nvml/counter_reader.h"

namespace gputally::nvml {

// Reads the NVLinks of one GPU. Each link costs several calls, so only traffic is read every time.
// A link that has answered once stays listed; without Reading::kNvLinkUp if its state is not known.
class NvLinkReader {
 public:
  explicit NvLinkReader(CounterReader& counters) : counters_(counters) {}

  void Read(Board& board, bool slow_due, GpuReport& report);

 private:
  void ReadLinks(Board& board);
  bool ReadErrorCounters(Board& board, unsigned link);
  void ReadErrorFields(Board& board, const std::vector<unsigned>& links);

  CounterReader& counters_;
  std::map<int, Readings> links_;
  // Links whose state could not be read. They may be up, so they must not pass for absent ones.
  std::vector<int> unanswered_;
  bool has_error_fields_ = false;
};

}  // namespace gputally::nvml
