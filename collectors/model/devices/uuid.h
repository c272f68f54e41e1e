#pragma once

#include <string>
#include <string_view>

namespace gputally {

// A GPU's UUID as CUDA writes it: "GPU-" and lower-case hex. NVML usually writes the same, but may
// leave out the prefix. Text of any other form is returned as it is.
std::string CudaUuid(std::string_view uuid);

}  // namespace gputally
