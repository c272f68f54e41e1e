#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputally {

// The whole file, or nothing with errno set: EFBIG if it has more than max_bytes.
std::optional<std::string> ReadFile(const std::string& path, size_t max_bytes = 1U << 20U);

// The names in a directory, sorted; nothing with errno set if it cannot be read.
std::optional<std::vector<std::string>> ListDirectory(const std::string& path);

// Writes all of `bytes` to a blocking descriptor, or returns false with errno set.
bool WriteAll(int fd, std::string_view bytes);

// Gives `path` this content and mode 0600 in one step, or returns false with errno set. It uses
// `path` + ".new", and does not sync.
bool ReplaceFile(const std::string& path, std::string_view bytes);

}  // namespace gputally
