#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

namespace gputally {

// A reading as JSON: null if it is unknown.

inline nlohmann::ordered_json OrNull(std::optional<double> value) {
  return value ? nlohmann::ordered_json(*value) : nullptr;
}

inline nlohmann::ordered_json WholeOrNull(std::optional<double> value) {
  return value ? nlohmann::ordered_json(std::llround(*value)) : nullptr;
}

}  // namespace gputally
