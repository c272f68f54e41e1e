#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace gputally {

// Reads a date ("2026-12-25", "today", "yesterday"), a date and time ("2026-12-25 16:27", local
// unless Z or an offset follows) or an age ("7d", "2h ago"). A date means the start of that day.
// Throws UsageError for text that names no instant, or could name two.
std::chrono::sys_time<std::chrono::microseconds> ParseTime(
    std::string_view text, std::chrono::sys_time<std::chrono::microseconds> now);

// How far the local clocks are ahead of UTC at that time.
std::chrono::seconds LocalOffsetAt(std::chrono::sys_time<std::chrono::microseconds> time);

// "2026-12-25 16:27:14"
std::string FormatLocalTime(std::chrono::sys_time<std::chrono::microseconds> time);

// "2026-12-25T16:27:14+01:00", in the local zone.
std::string FormatRfc3339(std::chrono::sys_time<std::chrono::microseconds> time);

}  // namespace gputally
