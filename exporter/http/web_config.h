#pragma once

#include <functional>
#include <optional>
#include <string>

#include "http/passwords.h"
#include "http/rate_limiter.h"
#include "http/tls.h"

namespace gputally {

// The file named by web.config.file, in the format that Prometheus exporters share.
struct WebConfig {
  std::optional<TlsSettings> tls;
  PasswordHashes users;
  std::string headers;  // Whole lines, for every answer.
  RateLimit rate_limit;
};

// As ReadFile: nothing, with errno set, on failure.
using FileReader = std::function<std::optional<std::string>(const std::string& path)>;

// Reads the file and those that it names. Throws UsageError with the file, the line and the key.
WebConfig LoadWebConfig(const std::string& path, const FileReader& read);

}  // namespace gputally
