#include "gpu.h"

#include <sstream>

#include "kernels.h"

namespace gputally::selftest {
namespace {

constexpr unsigned kMemoryBlocksPerSm = 64;
constexpr unsigned kMemoryThreads = 512;

}  // namespace

bool CudaError::IsBreakdown() const {
  // Errors of ECC and of NVLink, and the exceptions that end a kernel.
  return result_ == 214 || result_ == 220 || result_ == 700 || (result_ >= 714 && result_ <= 719);
}

void Require(cuda::Result result) {
  if (result != cuda::kSuccess) throw CudaError(result);
}

Gpu::Gpu(const cuda::Driver& driver, int ordinal) : driver_(driver) {
  Require(driver_.DeviceGet(&device_, ordinal));
  Require(driver_.DevicePrimaryCtxRetain(&context_, device_));
  Use();
  Require(driver_.ModuleLoadData(&core_, CorePtx().c_str()));
  if ((*this)[cuda::Attribute::kMajor] >= 7)
    Require(driver_.ModuleLoadData(&tensor_, TensorPtx().c_str()));
  for (cuda::Event* event : {&before_, &after_}) Require(driver_.EventCreate(event, 0));
  mismatches_ = Allocate(sizeof(Mismatches));
}

int Gpu::operator[](cuda::Attribute attribute) const {
  int value = 0;
  return driver_.DeviceGetAttribute(&value, attribute, device_) == cuda::kSuccess ? value : 0;
}

Block Gpu::TryToAllocate(uint64_t bytes) const {
  Block block{.bytes = bytes};
  const cuda::Result result = driver_.MemAlloc_v2(&block.address, bytes);
  if (result == cuda::kOutOfMemory) return {};
  Require(result);
  return block;
}

Block Gpu::Allocate(uint64_t bytes) const {
  const Block block = TryToAllocate(bytes);
  if (block.bytes == 0) throw CudaError(cuda::kOutOfMemory);
  return block;
}

double Gpu::Time(const std::function<void()>& start) const {
  Require(driver_.EventRecord(before_, nullptr));
  start();
  Require(driver_.EventRecord(after_, nullptr));
  Require(driver_.CtxSynchronize());
  float milliseconds = 0;
  Require(driver_.EventElapsedTime(&milliseconds, before_, after_));
  return milliseconds / 1e3;
}

double Gpu::Run(const std::string& kernel, unsigned blocks, unsigned threads,
                std::vector<uint64_t> parameters) const {
  cuda::Kernel function = nullptr;
  Require(
      driver_.ModuleGetFunction(&function, kernel == "tensor" ? tensor_ : core_, kernel.c_str()));
  std::vector<void*> pointers;
  pointers.reserve(parameters.size());
  for (uint64_t& parameter : parameters) pointers.push_back(&parameter);
  return Time([&] {
    Require(driver_.LaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, nullptr, pointers.data(),
                                 nullptr));
  });
}

double Gpu::Fill(Block block, const Pattern& pattern, uint64_t origin) const {
  return Run("fill", kMemoryBlocksPerSm * (*this)[cuda::Attribute::kMultiprocessors],
             kMemoryThreads,
             {block.address, block.bytes, origin, pattern.factor, pattern.shift, pattern.flip});
}

double Gpu::Verify(Block block, const Pattern& pattern, uint64_t origin, Mismatches& found) const {
  Require(driver_.MemsetD8_v2(mismatches_.address, 0, mismatches_.bytes));
  const double seconds =
      Run("verify", kMemoryBlocksPerSm * (*this)[cuda::Attribute::kMultiprocessors], kMemoryThreads,
          {block.address, block.bytes, origin, pattern.factor, pattern.shift, pattern.flip,
           mismatches_.address});
  Require(driver_.MemcpyDtoH_v2(&found, mismatches_.address, sizeof found));
  return seconds;
}

void Gpu::FlipBit(cuda::Address address) const {
  unsigned char byte = 0;
  Require(driver_.MemcpyDtoH_v2(&byte, address, 1));
  byte ^= 0x10U;
  Require(driver_.MemcpyHtoD_v2(address, &byte, 1));
}

std::string Describe(const Mismatches& found) {
  std::ostringstream text;
  text << found.count << (found.count == 1 ? " wrong word, with" : " wrong words, one with")
       << " bits 0x" << std::hex << found.bits << " flipped at byte 0x" << found.offset;
  return text.str();
}

}  // namespace gputally::selftest
