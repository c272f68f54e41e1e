#include "cli/options.h"

#include <algorithm>

#include "base/text.h"
#include "control/client.h"
#include "control/protocol.h"

namespace gputally {

std::function<int()> Succeeding(std::function<void()> action) {
  return [action = std::move(action)] {
    action();
    return 0;
  };
}

std::shared_ptr<bool> AddSwitch(Subcommand& command, const std::string& name,
                                const std::string& help) {
  auto on = std::make_shared<bool>();
  command.options.add_flag(name, *on, help);
  return on;
}

std::shared_ptr<std::string> AddText(Subcommand& command, const std::string& name,
                                     const std::string& type, const std::string& help,
                                     bool required) {
  auto text = std::make_shared<std::string>();
  command.options.add_option(name, *text, help)->type_name(type)->required(required);
  return text;
}

void AddPeriod(Subcommand& command, PeriodOptions& period, const std::string& default_start) {
  CLI::App& options = command.options;
  options
      .add_option("--since", period.since,
                  "A date, a date and time, or an age such as 30d (default: " + default_start + ")")
      ->type_name("TIME");
  options.add_option("--until", period.until, "The same; a date means its start (default: now)")
      ->type_name("TIME");
  options
      .add_option("--month", period.month, "A calendar month, such as 2026-11; or last, or this")
      ->type_name("MONTH")
      ->check([](const std::string& text) { return Trim(text).empty() ? "it is empty" : ""; })
      ->excludes("--since", "--until");
}

void AddGpu(Subcommand& command, std::string& gpu) {
  command.options.add_option("--gpu", gpu, std::string("Only this one, by ") + kGpuNames)
      ->type_name("GPU");
}

std::string Ask(const CommandSet& set, const std::vector<std::string>& words) {
  return ControlClient(set.Load().settings.control.socket).Ask(words);
}

RecordLocation LocateRecord(const CommandSet& set) {
  return {set.Load().settings, set.HasFlag("--state.directory")};
}

std::function<Scope()> AddScope(CommandSet& set, Subcommand& command) {
  const auto scope = std::make_shared<ScopeOptions>();
  CLI::App& options = command.options;
  options.add_flag("--cluster", scope->cluster,
                   "Ask the configured cluster; the default on a machine with no GPU");
  options.add_option("--nodes", scope->nodes, "Ask these nodes, such as gpu[01-16],big:9000")
      ->type_name("HOSTS")
      ->check(
          [](const std::string& text) { return Trim(text).empty() ? "the list is empty" : ""; });
  options.add_flag("--local", scope->local, "Ask only this machine")
      ->excludes("--cluster", "--nodes");
  options.add_option("--timeout")
      ->description("How long to wait for a node or for Prometheus")
      ->type_name("DURATION")
      ->each([scope](const std::string& text) {
        scope->timeout =
            std::max<Duration>(ParseRequestDuration(text), std::chrono::milliseconds(1));
      });
  set.AddSettingFlags(command,
                      {"--cluster.nodes", "--cluster.prometheus", "--cluster.http-config-file"});
  return [&set, scope] { return ChooseScope(LocateRecord(set), *scope); };
}

}  // namespace gputally
