// What the tests of privacy share.
#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/gzip.h"
#include "e2e/harness/daemon.h"
#include "support/process.h"

namespace gputally::privacy_test {

inline constexpr char kUsageHeld[] = "gputally_usage_held_seconds_total";
inline constexpr char kWithheld[] = "gputally_names_withheld";

// A node whose daemon and commands read one configuration file, as on a real one.
class Site {
 public:
  explicit Site(std::map<std::string, std::string> settings = {}, int gpus = 2)
      : node({.gpus = gpus}) {
    std::filesystem::create_directory(node.files() / "jobs");
    settings.insert({{"owners.job_map_dir", node.files() / "jobs"},
                     {"control.socket", node.files() / "run/gputally.sock"},
                     {"collect.interval", "250ms"}});
    Configure(settings);
  }

  // Changes those settings, for the next daemon and for commands.
  void Configure(const std::map<std::string, std::string>& settings) {
    for (const auto& [key, value] : settings) options.settings[key] = value;
    std::map<std::string, std::string> all = options.settings;
    all.merge(node.Settings());
    std::string yaml;
    for (const auto& [key, value] : all) yaml += fmt::format("{}: '{}'\n", key, value);
    node.files().Write("client.yaml", yaml);
  }

  Command Call(std::vector<std::string> args) const {
    args.insert(args.begin(), Binary());
    return {.args = std::move(args),
            .env = {"SLURM_JOB_ID", "GPUTALLY_CONFIG_FILE=" + node.files() / "client.yaml"}};
  }
  Outcome Run(std::vector<std::string> args) const { return RunCommand(Call(std::move(args))); }

  // The names of those in the state and the socket's directories that have the text, packed or not.
  std::vector<std::string> FilesWith(const std::string& text) const {
    std::vector<std::string> names;
    for (const std::string& directory : {node.state_directory(), node.files() / "run"}) {
      const std::vector<std::string> files = ListDirectory(directory).value();
      for (const std::string& name : files) {
        const std::string bytes =
            ReadFile(fmt::format("{}/{}", directory, name), 1U << 26U).value_or("");
        if (Contains(bytes, text)) names.push_back(name);
      }
    }
    return names;
  }

  FakeNode node;
  DaemonOptions options;

 private:
  // A database has gzipped rows.
  static bool Contains(std::string_view bytes, const std::string& text) {
    constexpr std::string_view kGzip = "\x1f\x8b\x08";
    for (size_t at = bytes.find(kGzip); at != std::string::npos; at = bytes.find(kGzip, at + 1)) {
      if (Gunzip(bytes.substr(at)).value_or("").find(text) != std::string::npos) return true;
    }
    return bytes.find(text) != std::string::npos;
  }
};

}  // namespace gputally::privacy_test
