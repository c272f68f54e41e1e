#pragma once

// The part of CUDA's driver API that gputally-cuda-probe and gputally-test use. It is declared here
// so that both build with no CUDA Toolkit; a test holds it against NVIDIA's header. The daemon must
// not include it.

#include <dlfcn.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace gputally::cuda {

using Result = int;
using Device = int;
using Address = unsigned long long;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Kernel = struct OpaqueKernel*;
using Event = struct OpaqueEvent*;
using Stream = struct OpaqueStream*;

struct Uuid {
  unsigned char bytes[16];
};

inline constexpr Result kSuccess = 0;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kInsufficientDriver = 35;
inline constexpr Result kPeerAccessAlreadyEnabled = 704;

// X(our name, number, NVIDIA's name after CU_DEVICE_ATTRIBUTE_)
#define GPUTALLY_CUDA_ATTRIBUTES(X)                                   \
  X(kMaxThreadsPerBlock, 1, MAX_THREADS_PER_BLOCK)                    \
  X(kMaxBlockX, 2, MAX_BLOCK_DIM_X)                                   \
  X(kMaxBlockY, 3, MAX_BLOCK_DIM_Y)                                   \
  X(kMaxBlockZ, 4, MAX_BLOCK_DIM_Z)                                   \
  X(kMaxGridX, 5, MAX_GRID_DIM_X)                                     \
  X(kMaxGridY, 6, MAX_GRID_DIM_Y)                                     \
  X(kMaxGridZ, 7, MAX_GRID_DIM_Z)                                     \
  X(kSharedMemoryPerBlock, 8, MAX_SHARED_MEMORY_PER_BLOCK)            \
  X(kConstantMemory, 9, TOTAL_CONSTANT_MEMORY)                        \
  X(kWarpSize, 10, WARP_SIZE)                                         \
  X(kMaxPitch, 11, MAX_PITCH)                                         \
  X(kRegistersPerBlock, 12, MAX_REGISTERS_PER_BLOCK)                  \
  X(kClockKilohertz, 13, CLOCK_RATE)                                  \
  X(kTextureAlignment, 14, TEXTURE_ALIGNMENT)                         \
  X(kOverlap, 15, GPU_OVERLAP)                                        \
  X(kMultiprocessors, 16, MULTIPROCESSOR_COUNT)                       \
  X(kKernelTimeout, 17, KERNEL_EXEC_TIMEOUT)                          \
  X(kIntegrated, 18, INTEGRATED)                                      \
  X(kMemoryClockKilohertz, 36, MEMORY_CLOCK_RATE)                     \
  X(kMemoryBusBits, 37, GLOBAL_MEMORY_BUS_WIDTH)                      \
  X(kL2Cache, 38, L2_CACHE_SIZE)                                      \
  X(kMaxThreadsPerMultiprocessor, 39, MAX_THREADS_PER_MULTIPROCESSOR) \
  X(kUnifiedAddressing, 41, UNIFIED_ADDRESSING)                       \
  X(kMajor, 75, COMPUTE_CAPABILITY_MAJOR)                             \
  X(kMinor, 76, COMPUTE_CAPABILITY_MINOR)

enum class Attribute {
#define GPUTALLY_ENUMERATOR(name, number, theirs) name = (number),
  GPUTALLY_CUDA_ATTRIBUTES(GPUTALLY_ENUMERATOR)
#undef GPUTALLY_ENUMERATOR
};

// Of a pair of GPUs. Only NVLink has native atomics.
inline constexpr int kPairHasNativeAtomics = 3;

// X(name, parameter types) for each function. Its symbol is "cu" + name; all return Result.
#define GPUTALLY_CUDA_FUNCTIONS(X)                                                               \
  X(Init, (unsigned))                                                                            \
  X(DeviceGetCount, (int*))                                                                      \
  X(DeviceGet, (Device*, int))                                                                   \
  X(DeviceGetName, (char*, int, Device))                                                         \
  X(DeviceGetUuid, (Uuid*, Device))                                                              \
  X(DeviceGetPCIBusId, (char*, int, Device))                                                     \
  X(DeviceTotalMem_v2, (size_t*, Device))                                                        \
  X(DeviceGetAttribute, (int*, Attribute, Device))                                               \
  X(DeviceCanAccessPeer, (int*, Device, Device))                                                 \
  X(DeviceGetP2PAttribute, (int*, int, Device, Device))                                          \
  X(DevicePrimaryCtxRetain, (Context*, Device))                                                  \
  X(CtxSetCurrent, (Context))                                                                    \
  X(CtxSynchronize, ())                                                                          \
  X(CtxEnablePeerAccess, (Context, unsigned))                                                    \
  X(EventCreate, (Event*, unsigned))                                                             \
  X(EventRecord, (Event, Stream))                                                                \
  X(EventElapsedTime, (float*, Event, Event))                                                    \
  X(ModuleLoadData, (Module*, const void*))                                                      \
  X(ModuleGetFunction, (Kernel*, Module, const char*))                                           \
  X(LaunchKernel, (Kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                   Stream, void**, void**))                                                      \
  X(MemGetInfo_v2, (size_t*, size_t*))                                                           \
  X(MemAlloc_v2, (Address*, size_t))                                                             \
  X(MemHostAlloc, (void**, size_t, unsigned))                                                    \
  X(MemsetD8_v2, (Address, unsigned char, size_t))                                               \
  X(MemcpyHtoD_v2, (Address, const void*, size_t))                                               \
  X(MemcpyDtoH_v2, (void*, Address, size_t))                                                     \
  X(MemcpyPeer, (Address, Context, Address, Context, size_t))

// libcuda, opened at run time and never closed.
struct Driver {
  Driver() {
    void* library = dlopen("libcuda.so.1", RTLD_NOW);
    if (library == nullptr) return;
    is_complete = true;
#define GPUTALLY_LOAD(name, parameters)                                  \
  (name) = reinterpret_cast<decltype(name)>(dlsym(library, "cu" #name)); \
  is_complete &= (name) != nullptr;
    GPUTALLY_CUDA_FUNCTIONS(GPUTALLY_LOAD)
#undef GPUTALLY_LOAD
  }

  // Call no other function unless this has succeeded.
  Result Start() const { return is_complete ? Init(0) : kInsufficientDriver; }

  bool is_complete = false;
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a name and a parameter list.
#define GPUTALLY_DECLARE(name, parameters) Result(*name) parameters = nullptr;
  GPUTALLY_CUDA_FUNCTIONS(GPUTALLY_DECLARE)
#undef GPUTALLY_DECLARE
};

// cudart's names, which are the ones that users meet in their own programs. Its numbers are the
// driver's.
inline constexpr std::pair<Result, std::string_view> kErrorNames[] = {
    {1, "cudaErrorInvalidValue"},
    {kOutOfMemory, "cudaErrorMemoryAllocation"},
    {3, "cudaErrorInitializationError"},
    {34, "cudaErrorStubLibrary"},
    {kInsufficientDriver, "cudaErrorInsufficientDriver"},
    {46, "cudaErrorDevicesUnavailable"},
    {100, "cudaErrorNoDevice"},
    {101, "cudaErrorInvalidDevice"},
    {102, "cudaErrorDeviceNotLicensed"},
    {209, "cudaErrorNoKernelImageForDevice"},
    {214, "cudaErrorECCUncorrectable"},
    {218, "cudaErrorInvalidPtx"},
    {220, "cudaErrorNvlinkUncorrectable"},
    {221, "cudaErrorJitCompilerNotFound"},
    {222, "cudaErrorUnsupportedPtxVersion"},
    {223, "cudaErrorJitCompilationDisabled"},
    {304, "cudaErrorOperatingSystem"},
    {700, "cudaErrorIllegalAddress"},
    {701, "cudaErrorLaunchOutOfResources"},
    {702, "cudaErrorLaunchTimeout"},
    {714, "cudaErrorHardwareStackError"},
    {715, "cudaErrorIllegalInstruction"},
    {716, "cudaErrorMisalignedAddress"},
    {718, "cudaErrorInvalidPc"},
    {719, "cudaErrorLaunchFailure"},
    {800, "cudaErrorNotPermitted"},
    {801, "cudaErrorNotSupported"},
    {802, "cudaErrorSystemNotReady"},
    {803, "cudaErrorSystemDriverMismatch"},
    {804, "cudaErrorCompatNotSupportedOnDevice"},
    {805, "cudaErrorMpsConnectionFailed"},
    {999, "cudaErrorUnknown"},
};

// Such as "cudaErrorNoDevice"; or "cudaError" and the number.
inline std::string ErrorName(Result result) {
  for (const auto& [number, name] : kErrorNames) {
    if (number == result) return std::string(name);
  }
  return "cudaError" + std::to_string(result);
}

}  // namespace gputally::cuda
