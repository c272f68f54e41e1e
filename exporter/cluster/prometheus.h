#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cluster/http_config.h"
#include "cluster/lacks.h"
#include "model/time.h"

namespace gputally {

// Prometheus, or whatever speaks its query API.
class QueryApi {
 public:
  struct Sample {
    std::map<std::string, std::string> labels;
    double value = 0;

    // Empty if it has none.
    std::string Label(const std::string& name) const {
      const auto label = labels.find(name);
      return label == labels.end() ? "" : label->second;
    }
  };
  using Samples = std::vector<Sample>;

  // `lacks` hears of an answer that the server calls partial.
  QueryApi(std::string url, const HttpConfig& config, Duration timeout, Lacks& lacks)
      : url_(std::move(url)), config_(config), timeout_(timeout), lacks_(lacks) {}

  // Asks instant queries at once, and gives their results by the same names. Throws
  // std::runtime_error if any fails.
  std::map<std::string, Samples> Ask(const std::map<std::string, std::string>& queries,
                                     WallTime at) const;

  // The `instance` of each target that has gputally and may have GPUs, whether or not it is up.
  std::vector<std::string> Targets(WallTime at) const;

 private:
  std::string url_;
  const HttpConfig& config_;
  Duration timeout_;
  Lacks& lacks_;
};

// As commands show a node: without its scheme, and without the port if that is the default.
std::string NodeName(std::string_view entry);

}  // namespace gputally
