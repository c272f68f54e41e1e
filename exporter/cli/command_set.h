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
// The commands themselves are declared in the files declare_for_*.cc.
class CommandSet {
 public:
  CommandSet();
  CommandSet(const CommandSet&) = delete;
  CommandSet& operator=(const CommandSet&) = delete;

  // The heading in --help of the commands that follow.
  void StartGroup(std::string title) { group_ = std::move(title); }
  // For the command that was added last, each without the program's name.
  void AddExamples(const std::vector<std::string>& examples);

  // A command that takes the flag of every setting.
  Subcommand& AddLocal(const std::string& name, const std::string& help);
  // A command that takes the flags that find the daemon, and `more_flags`.
  Subcommand& AddClient(const std::string& name, const std::string& help,
                        std::vector<std::string_view> more_flags = {});
  void AddSettingFlags(Subcommand& command, const std::vector<std::string_view>& names);

  // Makes every argument from the first that is no option, or from "--", one of the command's
  // Words.
  static void EndOptionsAtFirstWord(Subcommand& command);
  // Adds those to the usage line.
  static void DescribeWords(Subcommand& command, const std::string& words,
                            const std::string& footer);
  // Lets "--" stand anywhere among the command's arguments, and mean nothing.
  void IgnoreDoubleDashes(Subcommand& command);

  // Runs the command that the arguments name, and returns the exit status.
  int Run(std::vector<std::string> arguments);

  // The rest is for actions.

  // The arguments that no option took, exactly as they were given.
  static std::vector<std::string> Words(const Subcommand& command);
  void SetFlag(const std::string& flag, const std::string& value) { flags_[flag] = value; }
  bool HasFlag(const std::string& flag) const { return flags_.contains(flag); }
  // Also sets up the log. Unless log.level is given, nothing below `least_level` is logged.
  LoadedSettings Load(log::Level least_level = log::Level::kWarning) const;

 private:
  Subcommand& Add(const std::string& name, const std::string& help);
  void AddSettingFlag(CLI::App& command, const Flag& flag);
  const Subcommand& Chosen() const;

  CLI::App app_{"Prometheus exporter for GPU nodes.", "gputally"};
  std::string group_;
  std::deque<Subcommand> commands_;
  std::vector<std::string> unparsed_;  // Last first, as CLI11 consumes them.
  NamedValues flags_;
};

}  // namespace gputally
