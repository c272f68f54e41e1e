#pragma once

#include <CLI/App.hpp>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/load.h"

namespace gputally {

struct Subcommand {
  CLI::App& options;
  std::function<int()> action;  // Returns the exit status, or throws to get one of the next two.
  int wrong_call_status = 2;    // For a bad argument, or a UsageError.
  int failure_status = 1;       // For any other exception.
};

// What all commands share: the flags for settings, parsing, and turning errors into exit statuses.
// The commands themselves are declared in command_line.cc.
class CommandSet {
 public:
  CommandSet();
  CommandSet(const CommandSet&) = delete;
  CommandSet& operator=(const CommandSet&) = delete;

  // A command that takes the flag of every setting. The first runs if the arguments name none.
  Subcommand& AddLocal(const std::string& name, const std::string& help);
  // A command that takes the flags that find the daemon, and `more_flags`.
  Subcommand& AddClient(const std::string& name, const std::string& help,
                        std::vector<std::string_view> more_flags = {});

  // Makes every argument from the first that is no option, or from "--", one of the command's
  // Words.
  static void EndOptionsAtFirstWord(Subcommand& command);
  // Lets "--" stand anywhere among the command's arguments, and mean nothing.
  void IgnoreDoubleDashes(Subcommand& command);

  // Runs the command that the arguments name, and returns the exit status.
  int Run(std::vector<std::string> arguments);

  // The rest is for actions.

  // The arguments that no option took, exactly as they were given.
  static std::vector<std::string> Words(const Subcommand& command);
  void SetFlag(const std::string& flag, const std::string& value) { flags_[flag] = value; }
  // Also sets up the log. Unless log.level is given, nothing below `least_level` is logged.
  LoadedSettings Load(log::Level least_level = log::Level::kWarning) const;

 private:
  Subcommand& Add(const std::string& name, const std::string& help);
  void AddSettingFlag(CLI::App& command, const Flag& flag);
  const Subcommand& Chosen() const;

  CLI::App app_{"Prometheus exporter for GPU nodes.", "gputally"};
  std::deque<Subcommand> commands_;
  std::vector<std::string> unparsed_;  // Last first, as CLI11 consumes them.
  NamedValues flags_;
};

}  // namespace gputally
