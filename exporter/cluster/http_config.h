#pragma once

#include <string>
#include <utility>
#include <vector>

namespace gputally {

// How to reach one kind of server, as gputally-fetch takes it.
using Credentials = std::vector<std::pair<std::string, std::string>>;

// What cluster.http_config_file says. Its sections `prometheus` and `nodes` each have the keys of
// promtool's --http.config.file.
struct HttpConfig {
  Credentials prometheus;
  Credentials nodes;
  std::string node_scheme = "http";
  // Why this user goes without some of them, which are the administrators'. Usually empty.
  std::string unreadable;
};

// `path` may be empty. Throws UsageError with the file, the line and the key.
HttpConfig LoadHttpConfig(const std::string& path);

}  // namespace gputally
