// gputally-cuda-probe prints each GPU's cudaDeviceProp and exits. It makes no call that creates a
// context, so it never counts as a process on a GPU.
//
// The report is a line for each fact, with cudart's own names and units:
//
//   gputally-cuda-probe 1
//   device GPU-00112233-4455-6677-8899-aabbccddeeff
//   name NVIDIA H100 80GB HBM3
//   major 9
//   minor 0
//   totalGlobalMem 85017493504
//   maxGridSize.x 2147483647
//   clockRate 1980000
//   error cudaErrorUnknown
//   obstacle cannot open /dev/nvidia-uvm: Permission denied
//   filtered
//   end
//
// A device's lines follow its `device` line, and any of them may be missing. `error` is there only
// if CUDA failed; devices that it could read are still listed. After it, `obstacle` names a
// device file that this process cannot open, and `filtered` says that its system calls are
// filtered. Either may be the cause, and neither need affect a job.

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <utility>

#include "../driver.h"

namespace gputally {
namespace {

using enum cuda::Attribute;

// cudart fills cudaDeviceProp from these.
constexpr std::pair<const char*, cuda::Attribute> kProperties[] = {
    {"major", kMajor},
    {"minor", kMinor},
    {"sharedMemPerBlock", kSharedMemoryPerBlock},
    {"regsPerBlock", kRegistersPerBlock},
    {"warpSize", kWarpSize},
    {"memPitch", kMaxPitch},
    {"maxThreadsPerBlock", kMaxThreadsPerBlock},
    {"maxThreadsDim.x", kMaxBlockX},
    {"maxThreadsDim.y", kMaxBlockY},
    {"maxThreadsDim.z", kMaxBlockZ},
    {"maxGridSize.x", kMaxGridX},
    {"maxGridSize.y", kMaxGridY},
    {"maxGridSize.z", kMaxGridZ},
    {"totalConstMem", kConstantMemory},
    {"textureAlignment", kTextureAlignment},
    {"multiProcessorCount", kMultiprocessors},
    {"unifiedAddressing", kUnifiedAddressing},
    {"l2CacheSize", kL2Cache},
    {"memoryBusWidth", kMemoryBusBits},
    {"maxThreadsPerMultiProcessor", kMaxThreadsPerMultiprocessor},
    {"clockRate", kClockKilohertz},
    {"memoryClockRate", kMemoryClockKilohertz},
    {"deviceOverlap", kOverlap},
    {"kernelExecTimeoutEnabled", kKernelTimeout},
};

void PrintIdentity(const cuda::Uuid& uuid, const char (&name)[256]) {
  std::printf("device GPU");
  for (size_t i = 0; i < sizeof(uuid.bytes); ++i) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    std::printf("%s%02x", starts_group ? "-" : "", uuid.bytes[i]);
  }
  std::printf("\nname ");
  for (const char c : name) {
    if (c == '\0') break;
    std::putchar(c == '\n' ? ' ' : c);
  }
  std::putchar('\n');
}

cuda::Result PrintDevice(const cuda::Driver& driver, int ordinal) {
  cuda::Device device = 0;
  cuda::Uuid uuid{};
  char name[256] = {};
  size_t memory = 0;
  cuda::Result error = driver.DeviceGet(&device, ordinal);
  if (error == cuda::kSuccess) error = driver.DeviceGetUuid(&uuid, device);
  if (error == cuda::kSuccess) error = driver.DeviceGetName(name, sizeof name, device);
  if (error == cuda::kSuccess) error = driver.DeviceTotalMem_v2(&memory, device);
  if (error != cuda::kSuccess) return error;

  PrintIdentity(uuid, name);
  std::printf("totalGlobalMem %zu\n", memory);
  for (const auto& [key, attribute] : kProperties) {
    int value = 0;
    if (driver.DeviceGetAttribute(&value, attribute, device) == cuda::kSuccess)
      std::printf("%s %d\n", key, value);
  }
  return cuda::kSuccess;
}

// Returns the first error, but goes on after it: one sick GPU must not hide the others.
cuda::Result PrintDevices() {
  const cuda::Driver driver;
  int count = 0;
  cuda::Result first_error = driver.Start();
  if (first_error == cuda::kSuccess) first_error = driver.DeviceGetCount(&count);
  if (first_error != cuda::kSuccess) return first_error;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const cuda::Result error = PrintDevice(driver, ordinal);
    if (first_error == cuda::kSuccess) first_error = error;
  }
  return first_error;
}

// NVML needs no /dev/nvidia-uvm, so it can work where CUDA cannot. A missing one is an obstacle
// too: a job's CUDA would make it through the setuid nvidia-modprobe, which a service cannot run.
void PrintObstacles() {
  for (const char* path : {"/dev/nvidia-uvm", "/dev/nvidiactl"}) {
    const int file = open(path, O_RDWR | O_CLOEXEC);
    if (file >= 0) {
      close(file);
      continue;
    }
    // That is the driver's own answer, which every process gets.
    if (errno == EIO) return;
    std::printf("obstacle cannot open %s: %s\n", path, std::strerror(errno));
    break;
  }
  if (prctl(PR_GET_SECCOMP) != 0) std::puts("filtered");
}

}  // namespace
}  // namespace gputally

int main() {
  std::puts("gputally-cuda-probe 1");
  const gputally::cuda::Result error = gputally::PrintDevices();
  if (error != gputally::cuda::kSuccess) {
    std::printf("error %s\n", gputally::cuda::ErrorName(error).c_str());
    gputally::PrintObstacles();
  }
  std::puts("end");
  return std::fflush(stdout) == 0 ? 0 : 1;
}
