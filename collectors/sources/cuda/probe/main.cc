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
//   end
//
// A device's lines follow its `device` line, and any of them may be missing. `error` is there only
// if cudart failed; devices that it could read are still listed.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdio>

namespace gputally {
namespace {

void Print(const char* key, int value) { std::printf("%s %d\n", key, value); }
void Print(const char* key, size_t value) { std::printf("%s %zu\n", key, value); }

void PrintAxes(const char* key, const int (&values)[3]) {
  for (int axis = 0; axis < 3; ++axis) std::printf("%s.%c %d\n", key, "xyz"[axis], values[axis]);
}

void PrintAttribute(const char* key, cudaDeviceAttr attribute, int ordinal) {
  int value = 0;
  if (cudaDeviceGetAttribute(&value, attribute, ordinal) == cudaSuccess) Print(key, value);
}

void PrintIdentity(const cudaDeviceProp& device) {
  std::printf("device GPU");
  for (size_t i = 0; i < sizeof(device.uuid.bytes); ++i) {
    const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
    std::printf("%s%02x", starts_group ? "-" : "",
                static_cast<unsigned char>(device.uuid.bytes[i]));
  }
  std::printf("\nname ");
  for (const char c : device.name) {
    if (c == '\0') break;
    std::putchar(c == '\n' ? ' ' : c);
  }
  std::putchar('\n');
}

cudaError_t PrintDevice(int ordinal) {
  cudaDeviceProp device{};
  const cudaError_t error = cudaGetDeviceProperties(&device, ordinal);
  if (error != cudaSuccess) return error;

  PrintIdentity(device);
  Print("major", device.major);
  Print("minor", device.minor);
  Print("totalGlobalMem", device.totalGlobalMem);
  Print("sharedMemPerBlock", device.sharedMemPerBlock);
  Print("regsPerBlock", device.regsPerBlock);
  Print("warpSize", device.warpSize);
  Print("memPitch", device.memPitch);
  Print("maxThreadsPerBlock", device.maxThreadsPerBlock);
  PrintAxes("maxThreadsDim", device.maxThreadsDim);
  PrintAxes("maxGridSize", device.maxGridSize);
  Print("totalConstMem", device.totalConstMem);
  Print("textureAlignment", device.textureAlignment);
  Print("multiProcessorCount", device.multiProcessorCount);
  Print("unifiedAddressing", device.unifiedAddressing);
  Print("l2CacheSize", device.l2CacheSize);
  Print("memoryBusWidth", device.memoryBusWidth);
  Print("maxThreadsPerMultiProcessor", device.maxThreadsPerMultiProcessor);
  // CUDA 13 took these four out of cudaDeviceProp.
  PrintAttribute("clockRate", cudaDevAttrClockRate, ordinal);
  PrintAttribute("memoryClockRate", cudaDevAttrMemoryClockRate, ordinal);
  PrintAttribute("deviceOverlap", cudaDevAttrGpuOverlap, ordinal);
  PrintAttribute("kernelExecTimeoutEnabled", cudaDevAttrKernelExecTimeout, ordinal);
  return cudaSuccess;
}

// Returns the first error, but goes on after it: one sick GPU must not hide the others.
cudaError_t PrintDevices() {
  int count = 0;
  cudaError_t first_error = cudaGetDeviceCount(&count);
  if (first_error != cudaSuccess) return first_error;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const cudaError_t error = PrintDevice(ordinal);
    if (first_error == cudaSuccess) first_error = error;
  }
  return first_error;
}

}  // namespace
}  // namespace gputally

int main() {
  std::puts("gputally-cuda-probe 1");
  const cudaError_t error = gputally::PrintDevices();
  if (error != cudaSuccess) std::printf("error %s\n", cudaGetErrorName(error));
  std::puts("end");
  return std::fflush(stdout) == 0 ? 0 : 1;
}
