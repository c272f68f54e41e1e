#pragma once

#include <string>
#include <vector>

#include "model/enum_array.h"

namespace gputally {

// cudaDeviceProp, in base units: bytes and hertz. Flags are 0 or 1.
enum class CudaProperty {
  kMajor,
  kMinor,
  kGlobalMemory,
  kSharedMemoryPerBlock,
  kRegistersPerBlock,
  kWarpSize,
  kMemoryPitch,
  kMaxThreadsPerBlock,
  kMaxBlockX,
  kMaxBlockY,
  kMaxBlockZ,
  kMaxGridX,
  kMaxGridY,
  kMaxGridZ,
  kClock,
  kConstantMemory,
  kTextureAlignment,
  kCopyOverlap,
  kMultiprocessors,
  kKernelTimeout,
  kUnifiedAddressing,
  kL2Cache,
  kMemoryClock,
  kMemoryBusWidth,
  kMaxThreadsPerMultiprocessor,
  kCount
};

struct CudaDevice {
  std::string uuid;  // As NVML writes it: "GPU-" and lower-case hex.
  std::string name;
  Values<CudaProperty> properties;
};

// What one run of the probe found.
struct CudaReport {
  std::vector<CudaDevice> devices;  // In CUDA's order.
  std::string error;                // cudart's name for what failed; empty if nothing did.
  // With an error: what may stop only gputally's own processes, such as a device file that they
  // cannot open. Empty if a job would meet the error too.
  std::string obstacle;
  bool filtered = false;  // The probe failed under a filter of system calls.
};

}  // namespace gputally
