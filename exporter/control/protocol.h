#pragma once

#include <fmt/core.h>

#include <chrono>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/health/verdict.h"
#include "model/time.h"

// What both ends of the control socket agree on. docs/control-socket.md describes the protocol.
namespace gputally {

inline constexpr size_t kMaxRequestBytes = 16384;
inline constexpr Duration kLongestDuration = std::chrono::hours(24);
inline constexpr Duration kDefaultPause = std::chrono::minutes(10);

// Those of a request, after its name.
using Words = std::span<const std::string_view>;

// For the handler of a request: makes the reply an error.
template <typename... Args>
[[noreturn]] void Refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}
// A word of a request, for such an error.
std::string QuotedWord(std::string_view word);

// In the reply to a lease request that cannot be granted, this and a GPU's number stand before the
// reason for that GPU.
inline constexpr std::string_view kGpuReasonMark = "; GPU ";

// The summary in such a reply, and then "GPU n: reason" for each GPU.
std::vector<std::string> SplitRefusal(std::string_view text);

// The reply to `check`, which `gputally check` prints and /-/check serves: one line, safe for a
// terminal. A line that begins with no known verdict is read as "cannot tell".
std::string CheckLine(const Verdict& verdict);
Verdict ParseCheckLine(std::string_view line);

// The word before the JSON in the reply to `events`.
inline constexpr std::string_view kFromStore = "stored";
inline constexpr std::string_view kFromMemory = "recent";

// Begins the error of a `drain` or `clear-fault` that was carried out, but has left a fault active
// or was not stored. Sentences follow, separated by tabs.
inline constexpr std::string_view kIncomplete = "incomplete: ";

// A duration with a unit, or a number of seconds; from 0 to kLongestDuration. Throws UsageError.
Duration ParseRequestDuration(std::string_view text);

}  // namespace gputally
