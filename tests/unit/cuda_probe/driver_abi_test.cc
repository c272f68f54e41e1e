// Holds our declarations of CUDA's driver API against NVIDIA's header.

#include <gtest/gtest.h>

#include <vector>

#include "sources/cuda/driver.h"
#include "support/require.h"

#ifdef GPUTALLY_CUDA_HEADER
#include GPUTALLY_CUDA_HEADER
#endif

namespace gputally {
namespace {

#ifdef GPUTALLY_CUDA_HEADER
// The size of each parameter; negative for a pointer.
template <typename Result, typename... Parameters>
std::vector<int> ShapeOf(Result (* /*function*/)(Parameters...)) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  return {(std::is_pointer_v<Parameters> ? -1 : 1) * static_cast<int>(sizeof(Parameters))...};
}
#endif

TEST(CudaDriver, IsDeclaredAsInNvidiasHeader) {
#ifdef GPUTALLY_CUDA_HEADER
#define GPUTALLY_SAME_NUMBER(name, number, theirs) \
  EXPECT_EQ(static_cast<int>(cuda::Attribute::name), CU_DEVICE_ATTRIBUTE_##theirs);
  GPUTALLY_CUDA_ATTRIBUTES(GPUTALLY_SAME_NUMBER)
#define GPUTALLY_SAME_SHAPE(name, parameters) \
  EXPECT_EQ(ShapeOf(decltype(cuda::Driver::name)()), ShapeOf(decltype (&cu##name)())) << #name;
  GPUTALLY_CUDA_FUNCTIONS(GPUTALLY_SAME_SHAPE)
  EXPECT_EQ(cuda::kPairHasNativeAtomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED);
  EXPECT_EQ(cuda::kPeerAccessAlreadyEnabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  EXPECT_EQ(cuda::kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(sizeof(cuda::Uuid), sizeof(CUuuid));
  EXPECT_EQ(cuda::ErrorName(CUDA_ERROR_SYSTEM_NOT_READY), "cudaErrorSystemNotReady");
  EXPECT_EQ(cuda::ErrorName(CUDA_ERROR_NOT_INITIALIZED), "cudaErrorInitializationError");
  EXPECT_EQ(cuda::ErrorName(CUDA_ERROR_ECC_UNCORRECTABLE), "cudaErrorECCUncorrectable");
  EXPECT_EQ(cuda::ErrorName(CUDA_ERROR_NVLINK_UNCORRECTABLE), "cudaErrorNvlinkUncorrectable");
  EXPECT_EQ(cuda::ErrorName(CUDA_ERROR_UNKNOWN), "cudaErrorUnknown");
#else
  REQUIRE_OR_SKIP(false, "no cuda.h was found; `scripts/setup lint` unpacks one");
#endif
}

}  // namespace
}  // namespace gputally
