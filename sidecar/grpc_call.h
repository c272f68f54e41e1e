#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace gputally {

inline constexpr size_t kMaxGrpcReplyBytes = 16U << 20U;

// Calls a gRPC method, such as "/v1.PodResourcesLister/List", with an empty request on a new
// connection to a Unix socket. Returns the reply's message, or throws std::runtime_error.
std::string CallGrpc(const std::string& socket_path, std::string_view method,
                     std::chrono::microseconds timeout);

}  // namespace gputally
