#pragma once

#include <optional>
#include <string_view>

#include "model/devices/report.h"

// Background processes stay on a GPU to serve others: a display server, a desktop, an MPS server.
namespace gputally {

// For a process that the driver lists for graphics alone.
bool IsSmallGraphicsProcess(std::optional<double> memory);

// A process picks its own name, so it must also be too small to hold a job's CUDA context. `name`
// is the kernel's, which is cut to 15 bytes.
bool IsMpsServer(std::string_view name, std::optional<double> memory);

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
