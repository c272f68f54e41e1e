#pragma once

// The parts of the test. Each tells what it finds through Tell, and throws CudaError.

#include <chrono>
#include <cstdint>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "gpu.h"

namespace gputally::selftest {

// One line of the report; main.cc lists them.
template <typename... Words>
void Tell(const char* key, const Words&... words) {
  std::cout << key;
  ((std::cout << ' ' << words), ...);
  std::cout << '\n' << std::flush;
}

class MemoryPart {
 public:
  // Takes nearly all the memory that is free.
  explicit MemoryPart(const Gpu& gpu);

  void Run(uint64_t round, bool plants_fault) const;

 private:
  const Gpu& gpu_;
  std::vector<Block> blocks_;
  uint64_t bytes_ = 0;
};

class SmPart {
 public:
  struct Unit;
  struct Planted {
    bool wrong_bit = false;
    bool slow_sm = false;
  };

  explicit SmPart(const Gpu& gpu);

  // Every unit of every SM, over each range of input.
  void Run(Planted planted);
  // The work that draws the most power, checked like the rest.
  void HeatUntil(std::chrono::steady_clock::time_point end);

 private:
  // Checks the sums. The seconds are those of the whole launch.
  std::vector<BlockResult> Launch(const Unit& unit, const Range& range, uint64_t repeats,
                                  Planted planted, double& seconds);
  void Measure(const Unit& unit, Planted planted);

  const Gpu& gpu_;
  unsigned sms_;
  Block results_;
  std::map<const Range*, uint64_t> known_sums_;
};

class HostCopyPart {
 public:
  explicit HostCopyPart(const Gpu& gpu);

  void Run(uint64_t round, bool plants_fault) const;

 private:
  const Gpu& gpu_;
  Block block_;
  uint64_t* host_ = nullptr;
};

// Copies from each GPU to the next and back, where the two can reach each other.
void CopyBetweenPeers(const std::vector<Gpu>& gpus);

}  // namespace gputally::selftest
