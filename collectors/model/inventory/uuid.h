#pragma once

#include <string>
#include <string_view>

namespace gputally {

// A GPU's UUID as CUDA writes it: "GPU-" and lower-case hex. NVML usually writes the same, but may
// leave out the prefix. Text of any other form is returned as it is.
std::string CudaUuid(std::string_view uuid);

// Whether the text has the form of a board's serial number, which no index has.
constexpr bool IsSerial(std::string_view text) {
  return text.size() >= 10 && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace gputally
