#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gputally {

// The fields of /proc/PID/stat that are needed here.
struct ProcStat {
  bool exiting = false;  // A zombie, or being torn down.
  int parent = 0;
  uint64_t start_time = 0;  // In clock ticks since boot.
  std::optional<uint64_t> virtual_bytes;
  std::optional<uint64_t> resident_pages;
};

std::optional<ProcStat> ParseProcStat(std::string_view text);

// The first word after `key` on the line that starts with it, as in meminfo and status files.
// Empty if there is no such line.
std::string_view ProcField(std::string_view text, std::string_view key);

}  // namespace gputally
