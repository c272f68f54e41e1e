#pragma once

#include <string_view>

namespace gputally {

// The binary is the driver child when this is its argv[0].
inline constexpr std::string_view kDriverChildName = "gputally-driver";

// Reads its options from stdin and writes reports to stdout, until stdin is closed.
[[noreturn]] void RunDriverChild();

}  // namespace gputally
