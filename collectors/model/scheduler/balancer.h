#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/time.h"

namespace gputally {

// Hands each request to the device with the least reported work. Not thread-safe.
class Balancer {
 public:
  struct Device {
    bool up = true;
    Duration backlog{0};  // Relative to the least busy device, so it also falls.
    double busy_seconds = 0;
    uint64_t picks = 0;
  };

  // Adds a device that is down, and returns its position.
  size_t Add() { return Insert(devices_.size()); }
  size_t Insert(size_t position);
  void Erase(size_t position) {
    devices_.erase(devices_.begin() + static_cast<ptrdiff_t>(position));
  }

  // A device that comes up starts level with the least busy one.
  void SetUp(size_t device, bool up);

  // The device with the smallest backlog, the first on a tie; nothing if all are down.
  std::optional<size_t> Next();

  void MarkBusy(size_t device, Duration busy);

  const std::vector<Device>& devices() const { return devices_; }

 private:
  std::optional<size_t> LeastBusy() const;

  std::vector<Device> devices_;
};

}  // namespace gputally
