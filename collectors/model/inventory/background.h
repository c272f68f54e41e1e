#pragma once

#include <optional>

#include "model/inventory/report.h"

// Background processes stay on a GPU to serve others: a display server, a desktop, an MPS server.
namespace gputally {

// Tells whether the background processes of one GPU do real work, as a small game or renderer does.
// Not thread-safe.
class BackgroundWork {
 public:
  void Update(const GpuReport& report, Time now);

  // False while a job is on the GPU too, since the work is then taken for the job's.
  bool seen() const { return seen_; }

 private:
  bool seen_ = false;
  std::optional<Time> last_job_;
};

}  // namespace gputally
