#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "e2e/harness/checks.h"
#include "e2e/harness/clients.h"
#include "e2e/owner_support.h"

// What the tests of the usage record share.
namespace gputally::usage_test {

using Json = nlohmann::json;
using owner_test::WithJobMap;

inline constexpr char kUsageHeld[] = "gputally_usage_held_seconds_total";

// A client command that finds the node's daemon, or else its store.
inline Command ClientOn(const FakeNode& node, std::vector<std::string> args) {
  args.insert(args.begin(), Binary());
  args.push_back("--control.socket=" + node.files() / "run/gputally.sock");
  args.push_back("--config.file=" + node.files().Write("client.yaml", ""));
  return {.args = std::move(args),
          .env = {"SLURM_JOB_ID", "GPUTALLY_STATE_DIRECTORY=" + node.state_directory()}};
}

// Throws std::runtime_error if the command fails.
inline Json JsonOf(const Command& command) {
  const Outcome outcome = RunCommand(command);
  if (outcome.status != 0) throw std::runtime_error(outcome.err);
  return Json::parse(outcome.out);
}

// The report's rows by the value of its one key.
inline std::map<std::string, Json> ReportBy(const FakeNode& node, const std::string& key) {
  std::map<std::string, Json> rows;
  for (const Json& row : JsonOf(ClientOn(node, {"report", "--by", key, "--format", "json"}))) {
    rows[row.at(key)] = row;
  }
  return rows;
}

// Follows the owners' and the usage counters from one scrape to the next.
class BillWatch {
 public:
  void ExpectNoneFell(const Scrape& page) {
    for (const ScrapedSeries& series : page.series()) {
      const bool is_billed =
          series.name.starts_with("gputally_owner_") || series.name.starts_with("gputally_usage_");
      if (!series.counter || !is_billed) continue;
      double& last = last_[series.Key()];
      EXPECT_GE(series.value, last) << series;
      last = series.value;
    }
  }

 private:
  std::map<std::string, double> last_;
};

}  // namespace gputally::usage_test
