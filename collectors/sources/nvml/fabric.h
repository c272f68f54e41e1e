#pragma once

#include <optional>

#include "model/inventory/report.h"
#include "sources/nvml/board.h"

namespace gputally::nvml {

// Reads how a GPU stands with the NVLink fabric, the switches that join GPUs. A good fabric, or
// none, is read at the slow pace; any other at every report, so that its cure shows at once.
class FabricReader {
 public:
  void Read(Board& board, bool slow_due, GpuReport& report);

 private:
  struct Fabric {
    unsigned state = kFabricStateNone;
    Return status = kSuccess;
    std::optional<unsigned> health_mask;  // From driver 550 on.
  };
  static std::optional<Fabric> Ask(Board& board);

  std::optional<Fabric> fabric_;
  bool urgent_ = false;
};

}  // namespace gputally::nvml
