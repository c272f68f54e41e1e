#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "../collectors/sources/cuda/driver.h"
#include "known_answers.h"

namespace gputally::selftest {

class CudaError : public std::runtime_error {
 public:
  explicit CudaError(cuda::Result result)
      : std::runtime_error(cuda::ErrorName(result)), result_(result) {}

  // Whether the GPU broke down under a kernel or a copy. Any other error says nothing of its
  // health.
  bool IsBreakdown() const;

 private:
  cuda::Result result_;
};

void Require(cuda::Result result);

struct Block {
  cuda::Address address = 0;
  uint64_t bytes = 0;
};

// A context on one GPU, with the kernels loaded. Nothing is freed before the process ends. The
// methods throw CudaError, and need Use after another Gpu's.
class Gpu {
 public:
  Gpu(const cuda::Driver& driver, int ordinal);

  void Use() const { Require(driver_.CtxSetCurrent(context_)); }
  // 0 if the driver does not tell.
  int operator[](cuda::Attribute attribute) const;
  bool has_tensor_cores() const { return tensor_ != nullptr; }

  // Nothing is allocated, and `bytes` is 0, if there is no room.
  Block TryToAllocate(uint64_t bytes) const;
  Block Allocate(uint64_t bytes) const;

  // Waits for what `start` gives the GPU to do, and gives the seconds by the GPU's own clock.
  double Time(const std::function<void()>& start) const;
  // Each runs a kernel, and gives the seconds that it took. `origin` is the position in the pattern
  // of the block's first byte.
  double Run(const std::string& kernel, unsigned blocks, unsigned threads,
             std::vector<uint64_t> parameters) const;
  double Fill(Block block, const Pattern& pattern, uint64_t origin) const;
  double Verify(Block block, const Pattern& pattern, uint64_t origin, Mismatches& found) const;

  // To plant a fault.
  void FlipBit(cuda::Address address) const;

  const cuda::Driver& driver() const { return driver_; }
  cuda::Device device() const { return device_; }
  cuda::Context context() const { return context_; }

 private:
  const cuda::Driver& driver_;
  cuda::Device device_ = 0;
  cuda::Context context_ = nullptr;
  cuda::Module core_ = nullptr;
  cuda::Module tensor_ = nullptr;
  cuda::Event before_ = nullptr;
  cuda::Event after_ = nullptr;
  Block mismatches_;
};

// "1 wrong word, with bits 0x10 flipped at byte 0x1000".
std::string Describe(const Mismatches& found);

}  // namespace gputally::selftest
