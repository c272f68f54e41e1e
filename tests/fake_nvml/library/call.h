#pragma once

#include <cstring>
#include <string_view>

#include "fake_nvml/state.h"

// Declared from the product's own list, so that a definition that differs does not compile.
#define GPUTALLY_EXPORT(name, parameters) \
  __attribute__((visibility("default"))) Return nvml##name parameters;
namespace gputally::nvml {
extern "C" {
GPUTALLY_NVML_FUNCTIONS(GPUTALLY_EXPORT)
}
}  // namespace gputally::nvml
#undef GPUTALLY_EXPORT

namespace gputally::fake {

// What this loaded copy of the library knows. As in the real one, the GPUs are those that were
// there at its initialization.
struct Library {
  State* state = nullptr;
  char directory[256] = {};
  std::atomic<uint64_t> driver_load = 0;
  std::atomic<bool> mismatched = false;
  unsigned gpu_count = 0;
  int gpus[kMaxGpus] = {};
};
Library& ThisLibrary();

// A handle is the address of the GPU's or the MIG instance's state.
struct Target {
  int gpu = -1;
  InstanceState* instance = nullptr;
};
Target Resolve(nvml::Device device);
nvml::Device HandleOf(const void* state);

// One call into the library: counts it and suffers its fault.
class Call {
 public:
  explicit Call(Function function, int gpu = -1);

  // Other than success, the call must return this.
  nvml::Return status() const { return status_; }

  template <typename T, typename Value>
  nvml::Return Put(T* out, const Value& value) const {
    if (out == nullptr) return nvml::kInvalidArgument;
    *out = static_cast<T>(value);
    if constexpr (std::is_arithmetic_v<T>) {
      if (wild_) *out = static_cast<T>(*wild_);
    }
    // A handle is no reading, and a broken one would hide the garbage of all other calls.
    if (garbage_ && !std::is_pointer_v<T>)
      std::memset(static_cast<void*>(out), *garbage_, sizeof(T));
    return nvml::kSuccess;
  }
  nvml::Return PutText(char* out, unsigned size, std::string_view text) const;

 private:
  nvml::Return Suffer(std::atomic<Fault>& slot);

  nvml::Return status_ = nvml::kSuccess;
  std::optional<uint8_t> garbage_;
  std::optional<uint32_t> wild_;
};

// Runs answer(call, gpu, instance) on a consistent view, perhaps more than once. The instance is
// null for a whole GPU.
template <typename Answer>
nvml::Return OnDevice(Function function, nvml::Device device, const Answer& answer) {
  const Target target = Resolve(device);
  const Call call(function, target.gpu);
  if (call.status() != nvml::kSuccess) return call.status();
  if (target.gpu < 0) return nvml::kInvalidArgument;
  GpuState& gpu = ThisLibrary().state->gpus[target.gpu];
  return gpu.sequence.Read([&]() -> nvml::Return {
    if (target.instance != nullptr && !target.instance->exists) return nvml::kInvalidArgument;
    return answer(call, gpu, target.instance);
  });
}

// The same, as answer(call, gpu), for what a MIG instance cannot answer.
template <typename Answer>
nvml::Return OnGpu(Function function, nvml::Device device, const Answer& answer) {
  return OnDevice(function, device, [&](const Call& call, GpuState& gpu, InstanceState* instance) {
    return instance != nullptr ? nvml::kNotSupported : answer(call, gpu);
  });
}

}  // namespace gputally::fake
