#pragma once

#include <functional>
#include <string>

#include "base/usage_error.h"

namespace gputally {

// The message of the UsageError that `action` throws, or "accepted".
inline std::string Refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace gputally
