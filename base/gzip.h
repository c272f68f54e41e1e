#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gputally {

// Level 0 only wraps the text and adds a checksum; 1 is the quickest that compresses.
std::string Gzip(std::string_view text, int level = 1);

// Nothing if it is damaged, or holds more than max_bytes. What follows its end is ignored.
std::optional<std::string> Gunzip(std::string_view packed, size_t max_bytes);

}  // namespace gputally
