#include <algorithm>
#include <cstddef>
#include <utility>

#include "parts.h"

namespace gputally::selftest {
namespace {

constexpr uint64_t kPage = uint64_t{2} << 20U;
// Left for the driver, which needs memory to launch a kernel.
constexpr uint64_t kMostLeftFree = uint64_t{256} << 20U;
constexpr double kLeastCoverage = 0.95;

}  // namespace

MemoryPart::MemoryPart(const Gpu& gpu) : gpu_(gpu) {
  size_t free = 0;
  size_t total = 0;
  Require(gpu.driver().MemGetInfo_v2(&free, &total));
  // An integrated GPU's memory is the host's, which must go on running.
  if (gpu[cuda::Attribute::kIntegrated] != 0) free /= 2;
  const uint64_t wanted = free - std::min<uint64_t>(kMostLeftFree, free / 50);
  for (uint64_t most = wanted; std::min(most, wanted - bytes_) >= kPage;) {
    const uint64_t size = std::min(most, wanted - bytes_) / kPage * kPage;
    const Block block = gpu.TryToAllocate(size);
    if (block.bytes == 0) {
      most = size / 2;
    } else {
      blocks_.push_back(block);
      bytes_ += block.bytes;
    }
  }
  Tell("covered", bytes_, total);
  if (static_cast<double>(bytes_) <= kLeastCoverage * static_cast<double>(free))
    Tell("skipped", "only", bytes_ >> 20U, "of", free >> 20U, "MiB of free memory could be taken");
}

void MemoryPart::Run(uint64_t round, bool plants_fault) const {
  if (blocks_.empty()) return;
  Tell("stage", "memory");
  const Pattern random = Pattern::Random(Pattern::Random(0).WordAt(round + 1));
  for (const Pattern& pattern : {Pattern(), Pattern().Inverse(), random, random.Inverse()}) {
    // All is written before any is read, so that two addresses which share a cell show.
    double seconds = 0;
    for (const Block& block : blocks_) seconds += gpu_.Fill(block, pattern, block.address);
    Tell("figure", "memory_write", static_cast<double>(bytes_) / seconds);
    if (std::exchange(plants_fault, false))
      gpu_.FlipBit(blocks_.front().address + blocks_.front().bytes / 2);
    seconds = 0;
    uint64_t before = 0;
    for (const Block& block : blocks_) {
      Mismatches found;
      seconds += gpu_.Verify(block, pattern, block.address, found);
      found.offset += std::exchange(before, before + block.bytes);
      if (found.count > 0) Tell("wrong", "memory has", Describe(found));
    }
    Tell("figure", "memory_read", static_cast<double>(bytes_) / seconds);
  }
}

}  // namespace gputally::selftest
