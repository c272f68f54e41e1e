#include "model/scheduler/pool.h"

#include <algorithm>

namespace gputally {

Pool Pool::OfAllGpus(std::string name) { return {std::move(name), Kind::kAllGpus}; }

Pool Pool::OfGpus(std::string name, std::vector<std::string> wanted) {
  Pool pool(std::move(name), Kind::kSomeGpus);
  pool.wanted_ = std::move(wanted);
  return pool;
}

Pool Pool::OfNumbers(std::string name, int count) {
  Pool pool(std::move(name), Kind::kNumbers);
  for (int number = 0; number < count; ++number) {
    pool.devices_.push_back(std::to_string(number));
    pool.balancer_.SetUp(pool.balancer_.Add(), true);
  }
  return pool;
}

void Pool::Follow(const Gpu& gpu, bool healthy) {
  std::optional<size_t> position = Find(gpu.identity.uuid);
  if (!position) {
    const auto names_it = [&](const std::string& name) { return gpu.IsNamed(name); };
    if (kind_ != Kind::kAllGpus && std::ranges::none_of(wanted_, names_it)) return;
    // GPUs report in any order, but a tie goes to the lowest index.
    const auto offset = std::ranges::upper_bound(numbers_, gpu.number) - numbers_.begin();
    numbers_.insert(numbers_.begin() + offset, gpu.number);
    devices_.insert(devices_.begin() + offset, gpu.identity.uuid);
    position = balancer_.Insert(offset);
  }
  balancer_.SetUp(*position, healthy);
}

void Pool::Prune(const std::vector<Gpu>& gpus) {
  for (auto i = std::ssize(numbers_) - 1; i >= 0; --i) {
    const auto gpu = std::ranges::find(gpus, numbers_[i], &Gpu::number);
    if (gpu != gpus.end() && gpu->identity.uuid == devices_[i]) continue;
    numbers_.erase(numbers_.begin() + i);
    devices_.erase(devices_.begin() + i);
    balancer_.Erase(i);
  }
}

std::optional<size_t> Pool::Find(std::string_view device) const {
  const auto found = std::ranges::find(devices_, device);
  if (found == devices_.end()) return std::nullopt;
  return found - devices_.begin();
}

}  // namespace gputally
