#pragma once

#include <string>

#include "sources/nvml/api.h"

namespace gputally::nvml {

// What a thread is asking the library, so that a crash can be blamed on a GPU and a call. Only a
// thread-local variable can tell a signal handler that.
struct CurrentCall {
  int gpu = -1;                    // The index of the GPU that this thread reads.
  const char* function = nullptr;  // Null between calls.
};
inline thread_local CurrentCall current_call;

// One function of the library. If its symbol is missing, it answers kFunctionNotFound.
template <typename Signature>
struct Function {
  const char* name = "";
  Signature* address = nullptr;

  template <typename... Args>
  Return operator()(Args... args) const {
    if (address == nullptr) return kFunctionNotFound;
    current_call.function = name;
    const Return result = address(args...);
    current_call.function = nullptr;
    return result;
  }
};

// libnvidia-ml, opened at run time. It is never closed: only the end of the process reliably lets
// go of the driver. Thread-safe.
struct Library {
  // Throws std::runtime_error with the loader's reason.
  explicit Library(const std::string& path);

// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are a name and a parameter list.
#define GPUTALLY_DECLARE(name, parameters) Function<Return parameters> name{"nvml" #name};
  GPUTALLY_NVML_FUNCTIONS(GPUTALLY_DECLARE)
#undef GPUTALLY_DECLARE
};

std::string Describe(Return result);

// Whether the board or the driver does not offer the call, so that asking again soon is of no use.
constexpr bool IsRefusal(Return result) {
  return result == kNotSupported || result == kNoPermission || result == kFunctionNotFound;
}

}  // namespace gputally::nvml
