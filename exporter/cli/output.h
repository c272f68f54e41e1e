#pragma once

#include <string>
#include <vector>

namespace gputally {

// Writes to stdout. Throws std::system_error if it cannot, as on a full disk.
void Print(const std::string& text);

// Writes a message to stderr, if it can. The lines after the first are indented.
void Say(const std::vector<std::string>& lines);
inline void Say(const std::string& message) { Say(std::vector{message}); }

}  // namespace gputally
