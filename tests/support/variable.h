#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "base/text.h"

namespace gputally {

// For the length and the seed of a random test.
inline unsigned NumberFromEnvironment(const char* name, unsigned otherwise) {
  const char* text = std::getenv(name);
  if (text == nullptr) return otherwise;
  const std::optional<unsigned> number = ParseNumber<unsigned>(text);
  if (!number) throw std::invalid_argument(std::string(name) + " must be a whole number");
  return *number;
}

}  // namespace gputally
