#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gputally {

// Reads "250ms", "1.5s" or "1h30m". The units are us, ms, s, m, h and d, and only "0" may lack
// one. Negative durations and those over ten years are not durations.
std::optional<std::chrono::microseconds> ParseDuration(std::string_view text);

// The inverse of ParseDuration, exactly: "1m15s", "100ms".
std::string FormatDuration(std::chrono::microseconds duration);

// For people: "40s", "12m", "3h20m".
std::string FormatAge(double seconds);

// The same, but finer from a millisecond to a minute: "250ms", "1.5s".
std::string FormatSpan(double seconds);

// Reads "512MiB", "1.5G" or "40GB" as bytes. K, M, G and T alone are powers of 1024, as in Slurm.
// A unit is required; "B" is one.
std::optional<uint64_t> ParseSize(std::string_view text);

// For people: "79.6 GiB", "48 KiB".
std::string FormatSize(double bytes);

}  // namespace gputally
