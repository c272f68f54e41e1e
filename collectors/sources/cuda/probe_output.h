#pragma once

#include <string_view>

#include "model/inventory/cuda.h"

namespace gputally {

// Reads what gputally-cuda-probe printed. Throws std::runtime_error if it is not a whole report.
CudaReport ParseProbeOutput(std::string_view output);

}  // namespace gputally
