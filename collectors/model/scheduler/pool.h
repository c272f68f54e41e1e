#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/inventory/gpu.h"
#include "model/scheduler/balancer.h"

namespace gputally {

inline constexpr std::string_view kDefaultPool = "default";

// A named set of interchangeable devices, and their backlogs. Not thread-safe.
class Pool {
 public:
  static Pool OfAllGpus(std::string name);
  // Each is a UUID or an index. It joins when it is first seen.
  static Pool OfGpus(std::string name, std::vector<std::string> wanted);
  static Pool OfNumbers(std::string name, int count);

  // Admits the GPU if it belongs here, and skips it while it is unhealthy.
  void Follow(const Gpu& gpu, bool healthy);

  // Drops the GPUs that have gone, or have another number now.
  void Prune(const std::vector<Gpu>& gpus);

  // The position of a device, by its name here.
  std::optional<size_t> Find(std::string_view device) const;

  const std::string& name() const { return name_; }
  bool holds_gpus() const { return kind_ != Kind::kNumbers; }
  // UUIDs or numbers, in the balancer's order.
  const std::vector<std::string>& devices() const { return devices_; }
  Balancer& balancer() { return balancer_; }
  const Balancer& balancer() const { return balancer_; }

 private:
  enum class Kind { kAllGpus, kSomeGpus, kNumbers };

  Pool(std::string name, Kind kind) : name_(std::move(name)), kind_(kind) {}

  std::string name_;
  Kind kind_;
  std::vector<std::string> wanted_;
  std::vector<std::string> devices_;
  std::vector<int> numbers_;
  Balancer balancer_;
};

}  // namespace gputally
