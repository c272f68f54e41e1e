#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "sources/nvml/board.h"

namespace gputally::nvml {

// Reports one GPU's Xid events, from a thread of its own: the GPU's thread may be stuck in the
// very fault that an event tells of. That thread runs until the process ends.
class XidWatch {
 public:
  // Does nothing once it has succeeded.
  void Start(Board& board, const std::string& uuid, const Sink& sink);
  // As GpuReport::xid_failure.
  std::optional<std::string> Failure() const;

 private:
  EventSet events_ = nullptr;
  bool started_ = false;
  std::optional<std::string> start_failure_;
  // Why the thread's latest wait failed, or kSuccess.
  std::shared_ptr<std::atomic<Return>> wait_error_ =
      std::make_shared<std::atomic<Return>>(kSuccess);
};

}  // namespace gputally::nvml
