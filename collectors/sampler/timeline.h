#pragma once

#include <optional>
#include <vector>

#include "model/inventory/report.h"

namespace gputally {

// Turns a GPU's successive process lists into slices of time, and files busy time and energy under
// the slice in which they fell. Not thread-safe.
class Timeline {
 public:
  // Nothing is assumed about who held the GPU between two lists more than `max_gap` apart.
  explicit Timeline(Duration max_gap) : max_gap_(max_gap) {}

  // Records who is on the GPU now (nothing if that cannot be told), and the joules used since the
  // previous call. Returns whether anybody came or went.
  bool Observe(Time now, const std::optional<std::vector<GpuProcess>>& processes, double joules);

  // `when` is the middle of the sample.
  void AddBusy(Time when, double seconds);

  // Whether some of the busy time may be any of several owners'.
  bool IsShared() const;

  // All since the previous call.
  Usage Take();

 private:
  size_t Track(const GpuProcess& process);
  void Append(Slice slice);

  Duration max_gap_;
  Usage usage_;
  std::optional<Time> last_time_;
  std::optional<std::vector<size_t>> present_;  // Sorted positions in usage_.processes.
  std::vector<size_t> just_left_;               // The last to go from a GPU that is now vacant.
  Time left_time_;
};

}  // namespace gputally
