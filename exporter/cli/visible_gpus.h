#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"

namespace gputally {

inline constexpr char kVisibleVariable[] = "CUDA_VISIBLE_DEVICES";

// The UUIDs, as CUDA writes them, of the GPUs that this process may use; nothing if it may use any.
// Both throw std::runtime_error if CUDA cannot tell.
std::optional<std::vector<std::string>> VisibleGpus(const Settings& settings);

// The numbers by which that variable names those GPUs, for a process with this one's environment.
std::vector<std::string> CudaNumbersOf(const Settings& settings,
                                       const std::vector<std::string>& uuids);

}  // namespace gputally
