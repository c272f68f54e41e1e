#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "config/settings.h"
#include "http/response.h"
#include "http/server.h"

namespace gputally {

HttpOptions HttpOptionsFor(const Settings& settings);

// Every path that the daemon serves. Its answer to any other lists them, so the test that looks for
// leaked names finds a new one by itself.
class Router {
 public:
  // Called on the HTTP server's threads.
  using Route = std::function<Response(const HttpRequest&)>;

  // Only before the first Respond. A path that ends in "/ID" is for all that begin like it.
  void Add(std::string path, Route route) { routes_[std::move(path)] = std::move(route); }

  // Thread-safe.
  Response Respond(const HttpRequest& request);

 private:
  std::map<std::string, Route, std::less<>> routes_;
  std::atomic<bool> has_met_stranger_ = false;
};

}  // namespace gputally
