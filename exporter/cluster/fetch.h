// Makes HTTP requests through gputally-fetch, so that the daemon's process never has libcurl.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/http_config.h"
#include "model/time.h"
#include "record/json.h"

namespace gputally {

struct Fetch {
  std::string url;
  std::string form{};  // The body of a POST; empty for a GET.
};

struct Fetched {
  int status = 0;    // 0 if no whole answer came.
  std::string body;  // Or why none came.

  // Throws std::exception for a body that is no JSON, or is built to be slow to read.
  JsonKeys::Json Json() const;
};

// Makes all requests at once, and calls `take` with the index of each as it ends. After a second it
// shows on a terminal how many of `what` have. Throws std::runtime_error if it cannot make any.
void FetchAll(const std::vector<Fetch>& requests, const Credentials& credentials, Duration timeout,
              std::string_view what, const std::function<void(size_t, const Fetched&)>& take);

}  // namespace gputally
