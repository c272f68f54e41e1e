#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gputally {

inline constexpr size_t kMaxHosts = 20'000;

// The entries of a list in Slurm's form, such as "gpu[01-16,20],rack[1-2]n[1-8] big:9000", each
// once and in order. An entry is HOST, HOST:PORT or [IPV6]:PORT, perhaps after http:// or https://.
// Throws std::invalid_argument with words that complete "KEY is 'TEXT', but ...".
std::vector<std::string> ExpandHosts(std::string_view list);

// Whether it is such an entry, with no range in it.
bool IsHostEntry(std::string_view entry);

}  // namespace gputally
