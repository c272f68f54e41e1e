#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "model/time.h"

// What both ends of the control socket agree on. docs/control-socket.md describes the protocol.
namespace gputally {

inline constexpr size_t kMaxRequestBytes = 16384;
inline constexpr Duration kLongestDuration = std::chrono::hours(24);
inline constexpr Duration kDefaultPause = std::chrono::minutes(10);

// In the reply to a lease request that cannot be granted, this and a GPU's number stand before the
// reason for that GPU.
inline constexpr std::string_view kGpuReasonMark = "; GPU ";

// The summary in such a reply, and then "GPU n: reason" for each GPU.
std::vector<std::string> SplitRefusal(std::string_view text);

// The word before the JSON in the reply to `events`.
inline constexpr std::string_view kFromStore = "stored";
inline constexpr std::string_view kFromMemory = "recent";

// A duration with a unit, or a number of seconds; from 0 to kLongestDuration. Throws UsageError.
Duration ParseRequestDuration(std::string_view text);

}  // namespace gputally
