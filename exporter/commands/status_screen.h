#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace gputally {

// What `gputally status` prints, from what it would print with --json --processes.
std::string StatusScreen(const nlohmann::ordered_json& status);

}  // namespace gputally
