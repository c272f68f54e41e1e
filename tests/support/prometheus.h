#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/process.h"
#include "support/require.h"
#include "support/scrape.h"
#include "support/temp_dir.h"

// Begins a test that needs the real Prometheus or promtool.
#define REQUIRE_PROMETHEUS()                   \
  REQUIRE_OR_SKIP(::gputally::HasPrometheus(), \
                  "prometheus and promtool are missing; `scripts/setup test` unpacks them")

namespace gputally {

bool HasPrometheus();

Outcome Promtool(const std::vector<std::string>& args, const std::string& input = "");

// A real Prometheus server on a loopback port. Its first scrape comes some five seconds after its
// start.
class Prometheus {
 public:
  struct Options {
    std::vector<int> ports;  // The targets, on 127.0.0.1.
    std::string job = "gputally";
    std::string interval = "250ms";  // Of scrapes and rules, and so also the scrape timeout.
    std::string job_config;          // More keys for the job, as YAML that is not indented.
    std::vector<std::string> rule_files;
    std::string past;  // Samples that it has from the start, as OpenMetrics text without its end.
  };

  // Returns when it is ready. Throws std::runtime_error, with its log, if it does not start.
  explicit Prometheus(const Options& options);

  int port() const { return port_; }
  void Signal(int signal) const { process_.Signal(signal); }
  std::string log() const { return process_.err(); }

  // An instant query; a range selector gives each series's last value. Throws std::runtime_error
  // if Prometheus rejects it.
  std::vector<ScrapedSeries> Query(const std::string& expression) const;

  // The result of a query, if that is exactly one series.
  std::optional<double> Value(const std::string& expression) const;

  // Prometheus's own account of its targets, with their last errors, for a failure's message.
  std::string Targets() const;

 private:
  TempDir directory_;
  Process process_;
  int port_ = 0;
};

}  // namespace gputally
