#include "model/scheduler/balancer.h"

#include <algorithm>

namespace gputally {

size_t Balancer::Insert(size_t position) {
  devices_.insert(devices_.begin() + static_cast<ptrdiff_t>(position), {.up = false});
  return position;
}

void Balancer::SetUp(size_t device, bool up) {
  if (up && !devices_[device].up) {
    const std::optional<size_t> least = LeastBusy();
    devices_[device].backlog = least ? devices_[*least].backlog : Duration(0);
  }
  devices_[device].up = up;
}

std::optional<size_t> Balancer::Next() {
  const std::optional<size_t> least = LeastBusy();
  if (!least) return std::nullopt;
  const Duration base = devices_[*least].backlog;
  for (Device& device : devices_) device.backlog -= std::min(base, device.backlog);
  devices_[*least].backlog += Duration(1);
  ++devices_[*least].picks;
  return least;
}

void Balancer::MarkBusy(size_t device, Duration busy) {
  Device& marked = devices_[device];
  // Saturates, with room for the microsecond that Next adds.
  marked.backlog += std::min(busy, Duration::max() / 2 - marked.backlog);
  marked.busy_seconds += Seconds(busy);
}

std::optional<size_t> Balancer::LeastBusy() const {
  std::optional<size_t> least;
  for (size_t i = 0; i < devices_.size(); ++i) {
    if (devices_[i].up && (!least || devices_[i].backlog < devices_[*least].backlog)) least = i;
  }
  return least;
}

}  // namespace gputally
