#pragma once

// What the kernels of kernels.cc must give, worked out on the CPU.

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace gputally::selftest {

// The contents of memory. Each 64-bit word follows from its own position.
struct Pattern {
  uint64_t factor = 1;
  uint32_t shift = 63;  // No address has that bit, so by default a word holds its address.
  uint64_t flip = 0;

  static Pattern Random(uint64_t seed) { return {0x9e3779b97f4a7c15, 29, seed}; }
  Pattern Inverse() const { return {factor, shift, ~flip}; }
  uint64_t WordAt(uint64_t position) const {
    const uint64_t word = position * factor;
    return word ^ (word >> shift) ^ flip;
  }
};

// What the kernel `verify` writes. The last two are of one of the wrong words.
struct Mismatches {
  uint64_t count = 0;
  uint64_t offset = 0;
  uint64_t bits = 0;
};

// What each block of an arithmetic kernel writes.
struct BlockResult {
  uint64_t sum = 0;
  uint64_t cycles = 0;
  uint64_t sm = 0;
};

// A range of inputs. Each operand is random bits, of which those in `keep` stay, and to which
// `factor` or `addend` is added by OR. For floating point, those set the exponent.
struct Range {
  const char* name;
  uint64_t keep;
  uint64_t factor;
  uint64_t addend;
};

inline constexpr unsigned kArithmeticThreads = 1024;
inline constexpr unsigned kDistinctThreads = 256;  // The others repeat these.
inline constexpr unsigned kSteps = 256;
inline constexpr uint32_t kSeeds[] = {0x9e3779b1, 0x85ebca77, 0xc2b2ae3d};
inline constexpr uint32_t kStateFactor = 1664525;

// fma, or for integers the high half of the product.
template <typename Number, typename Bits>
Bits MultiplyAndAdd(Bits a, Bits b, Bits c) {
  if constexpr (std::is_floating_point_v<Number>) {
    return std::bit_cast<Bits>(
        std::fma(std::bit_cast<Number>(a), std::bit_cast<Number>(b), std::bit_cast<Number>(c)));
  } else {
    return static_cast<Bits>((uint64_t{a} * b) >> 32U) + c;
  }
}

// A block's sum for one repeat. Every bit of every result goes into the state, and so into all
// later operands: a wrong bit never fades.
template <typename Number>
uint64_t KnownSum(const Range& range) {
  using Bits = std::conditional_t<sizeof(Number) == 8, uint64_t, uint32_t>;
  const auto operand = [&](Bits state, uint64_t set) {
    return static_cast<Bits>((state & range.keep) | set);
  };
  uint64_t sum = 0;
  for (Bits thread = 1; thread <= kDistinctThreads; ++thread) {
    Bits state[] = {thread * kSeeds[0], thread * kSeeds[1], thread * kSeeds[2]};
    for (unsigned step = 0; step < kSteps; ++step) {
      const Bits a = operand(state[0], range.factor);
      const Bits b = operand(state[1], range.factor);
      const Bits c = operand(state[2], range.addend);
      state[0] = state[0] * kStateFactor + MultiplyAndAdd<Number>(b, b, c);
      state[1] = state[1] * kStateFactor + MultiplyAndAdd<Number>(a, b, c);
      state[2] = state[2] * kStateFactor + MultiplyAndAdd<Number>(a, a, c);
    }
    sum += state[0] ^ state[1] ^ state[2];
  }
  return sum * (kArithmeticThreads / kDistinctThreads);
}

}  // namespace gputally::selftest
