#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// Reads a day or a month ("2026-12-25", "yesterday", "2026-11", "last month"), which means its
// start; a time ("2026-12-25 16:27", or "16:27" today; local unless Z or an offset follows); an age
// ("7d", "2 weeks ago", "now-1day"); or Unix seconds.
// Throws UsageError for text that names no instant, or could name two.
std::chrono::sys_time<std::chrono::microseconds> ParseTime(
    std::string_view text, std::chrono::sys_time<std::chrono::microseconds> now);

// How far the local clocks are ahead of UTC at that time.
std::chrono::seconds LocalOffsetAt(std::chrono::sys_time<std::chrono::microseconds> time);

// Whether the machine's time zone database has that name, such as "Europe/Berlin".
bool IsTimeZone(const std::string& name);

// Makes it the local zone of this process, unless it is empty. Only before any thread is started.
void UseTimeZone(const std::string& name);

// When each of that many months begins in that zone, from January of `year` on. An empty name is
// the local zone. Only before any thread is started.
std::vector<std::chrono::sys_time<std::chrono::microseconds>> MonthStarts(const std::string& zone,
                                                                          int year, int months);

// "2026-12-25 16:27:14"
std::string FormatLocalTime(std::chrono::sys_time<std::chrono::microseconds> time);

// "2026-12-25T16:27:14+01:00", in the local zone.
std::string FormatRfc3339(std::chrono::sys_time<std::chrono::microseconds> time);

}  // namespace gputally
