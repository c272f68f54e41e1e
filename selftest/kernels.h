#pragma once

// The kernels, as PTX that the driver compiles for whichever GPU it has. They are written in PTX
// so that the build needs no CUDA Toolkit, and for an old version of it so that old drivers take
// them.

#include <string>

namespace gputally::selftest {

// For compute capability 5.0 and later. It has:
//   fill(address, bytes, origin, factor, shift, flip)
//   verify(address, bytes, origin, factor, shift, flip, Mismatches*)
// for a Pattern whose position at `address` is `origin`; and fp32, fp64 and integer, each
//   (BlockResult*, repeats, zero, keep, factor, addend, wrong_sm, slow_sm)
// for a Range. `zero` must be 0: it keeps the compiler from doing the repeats only once. The last
// two plant a fault on the SM with that number. All parameters have 64 bits.
std::string CorePtx();

// For compute capability 7.0 and later. Its kernel `tensor` has the parameters of fp32, and plants
// no fault.
std::string TensorPtx();

inline constexpr unsigned kTensorThreads = 512;
inline constexpr unsigned kProductsPerRepeat = 128;  // Of 16 x 16 x 16, by each warp.

}  // namespace gputally::selftest
