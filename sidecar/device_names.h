#pragma once

#include <string>
#include <string_view>

#include "sidecar/pod_resources.h"

namespace gputally {

// A device's place in the job map. Both parts are empty for a device that is none of the node's
// GPUs, such as a network card.
struct DeviceName {
  std::string file;
  std::string_view why_unknown;  // For a GPU or MIG instance that its id does not identify.
};

DeviceName NameOf(const PodDevice& device);

// With a number after it, the file for a GPU that cannot be told.
inline constexpr std::string_view kUnidentified = "unidentified-";

// Whether NameOf could have given this file, or it is one of those.
bool IsDeviceFile(std::string_view name);

}  // namespace gputally
