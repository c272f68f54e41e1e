#pragma once

#include <optional>
#include <string>

#include "model/devices/skip_list.h"
#include "sources/nvml/board.h"

namespace gputally::nvml {

// Tells whether one GPU is in collect.skip_gpus, with as few calls about it as can be.
class SkipCheck {
 public:
  SkipCheck(const Options& options, int index, int listed_gpus);

  // Makes no call, so it works for a GPU that hangs or crashes on every one.
  std::optional<SkippedGpu> ByPosition() const;
  // For a GPU that has told its UUID.
  std::optional<SkippedGpu> ByIdentity(Board& board, const std::string& uuid) const;

 private:
  SkipList list_;
  SkippedGpu gpu_;
};

}  // namespace gputally::nvml
