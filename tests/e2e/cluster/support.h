// What the tests of a cluster share: real daemons on fake nodes, and a login node with neither.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <deque>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/daemon.h"
#include "support/eventually.h"

namespace gputally::cluster_test {

using Json = nlohmann::json;

// A GPU node with two GPUs and a job map.
struct Member {
  explicit Member(unsigned number, int gpus = 2)
      : machine(number), node({.gpus = gpus, .machine = number}) {
    std::filesystem::create_directory(node.files() / "jobs");
    options.settings = {{"owners.job_map_dir", node.files() / "jobs"},
                        {"collect.interval", "250ms"}};
  }

  Daemon& Start() { return daemon.emplace(node, options); }
  std::string name() const { return fmt::format("127.0.0.1:{}", daemon->port()); }

  // `line` is "ID user=NAME ...". Returns once the job has held the GPU for a while.
  testing::AssertionResult StartJob(int gpu, const std::string& line) const {
    node.files().Write(fmt::format("jobs/{}", gpu), line + '\n');
    return testing::AssertionResult(Eventually([&] {
      const Outcome receipt = daemon->Run({"job", line.substr(0, line.find(' ')), "--json"});
      if (receipt.status != 0) return false;
      const Json gpus = Json::parse(receipt.out)["gpus"];
      return std::ranges::any_of(
          gpus, [&](const Json& each) { return each["gpu"] == gpu && each["held_seconds"] > 0.5; });
    }));
  }

  // Returns once nothing more can be billed.
  testing::AssertionResult EndJobs() const {
    for (const char* file : {"jobs/0", "jobs/1"}) node.files().Write(file, "");
    return testing::AssertionResult(Eventually([&] {
      const Json jobs = Json::parse(daemon->Run({"jobs", "--json"}).out);
      return std::ranges::none_of(jobs, [](const Json& job) { return job["running"] == true; });
    }));
  }

  unsigned machine;
  FakeNode node;
  DaemonOptions options;
  std::optional<Daemon> daemon;
};

class LoginNode {
 public:
  // `settings` are the lines of its configuration file.
  void Configure(const std::string& settings) const {
    std::filesystem::create_directories(files_ / "sys/bus/pci/devices");
    files_.Write(
        "gputally.yaml",
        fmt::format("path.sysfs: {0}/sys\npath.procfs: {0}/proc\nstate.directory: {0}/var\n"
                    "control.socket: {0}/gputally.sock\n{1}\n",
                    files_.path(), settings));
  }

  Outcome Run(std::vector<std::string> args) const {
    args.insert(args.begin(), Binary());
    return RunCommand(
        {.args = std::move(args),
         .env = {"SLURM_JOB_ID", "GPUTALLY_CONFIG_FILE=" + files_ / "gputally.yaml"}});
  }

  const TempDir& files() const { return files_; }

 private:
  TempDir files_;
};

// The names of those that run, as a host list.
inline std::string HostList(const std::deque<Member>& members) {
  std::vector<std::string> names;
  for (const Member& member : members) {
    if (member.daemon) names.push_back(member.name());
  }
  return Join(names, ",");
}

// Held seconds by the value of a key, from a report in JSON. Rows that hold nothing are left out.
using Bill = std::map<std::string, double>;
inline Bill BillIn(const Outcome& report, const std::string& key) {
  Bill bill;
  for (const Json& row : Json::parse(report.out)) {
    if (row["held_seconds"] > 0) bill[row.at(key)] += row["held_seconds"].get<double>();
  }
  return bill;
}

inline testing::Matcher<const Bill&> IsBill(const Bill& expected) {
  std::vector<testing::Matcher<const Bill::value_type&>> rows;
  for (const auto& [name, seconds] : expected)
    rows.emplace_back(testing::Pair(name, testing::DoubleNear(seconds, 0.01)));
  return testing::ElementsAreArray(rows);
}

// The status of an incomplete answer, with that on stderr.
inline testing::Matcher<const Outcome&> Lacks(const std::string& what) {
  return testing::AllOf(testing::Field("status", &Outcome::status, 3),
                        testing::Field("err", &Outcome::err, testing::HasSubstr(what)));
}

inline testing::Matcher<const Outcome&> IsComplete() {
  return testing::AllOf(testing::Field("status", &Outcome::status, 0),
                        testing::Field("err", &Outcome::err, ""));
}

}  // namespace gputally::cluster_test
