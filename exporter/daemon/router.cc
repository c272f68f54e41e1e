#include "daemon/router.h"

#include "base/log.h"

namespace gputally {

HttpOptions HttpOptionsFor(const Settings& settings) {
  const Settings::Web& web = settings.web;
  HttpOptions options{web.listen_address, web.allow, web.config_file, web.trusted, web.token_file};
  if (!settings.owners.are_private())
    options.trusted.insert(options.trusted.end(), web.allow.begin(), web.allow.end());
  return options;
}

Response Router::Respond(const HttpRequest& request) {
  auto route = routes_.find(request.path);
  if (const size_t end = request.path.find('/', 1);
      route == routes_.end() && end != std::string::npos)
    route = routes_.find(std::string(request.path.substr(0, end)) + "/ID");
  if (route == routes_.end()) {
    std::string text = "no such page; the metrics are at /metrics\n\nAll pages:\n";
    for (const auto& [path, unused] : routes_) text.append(path).append("\n");
    return TextResponse(404, text);
  }
  // Probes want no names.
  if (!request.trusted && !request.path.starts_with("/-/") && !has_met_stranger_.exchange(true)) {
    log::Warning(
        "names are withheld from {}, which is not trusted; to show them, add it to web.trusted or "
        "have it send the token of web.token_file. Other such clients are not logged.",
        request.client);
  }
  return route->second(request);
}

}  // namespace gputally
