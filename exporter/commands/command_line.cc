#include "commands/command_line.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "base/version.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "config/load.h"
#include "control/client.h"
#include "control/protocol.h"
#include "http/server.h"
#include "loop/child_process.h"
#include "metrics/catalog.h"

namespace gputally {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;
constexpr int kRunFailure = 125;
constexpr size_t kHelpColumn = 34;

// Names the arguments that CLI11 is not asked to parse.
class UsageFormatter : public CLI::Formatter {
 public:
  explicit UsageFormatter(std::string arguments) : arguments_(std::move(arguments)) {
    column_width(kHelpColumn);
  }

  std::string make_usage(const CLI::App* /*command*/, std::string name) const override {
    return fmt::format("Usage: {} [OPTIONS] {}\n", name, arguments_);
  }

 private:
  std::string arguments_;
};

// Declares every command and its options, and calls the one that is chosen.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string("gputally ") + Version());
    app_.require_subcommand(0, 1);
    app_.get_formatter()->column_width(kHelpColumn);
    app_.footer("With no command, gputally serves. `gputally COMMAND --help` tells more.");
    AddSettings(app_, {});
    AddLocalCommands();
    AddSchedulerCommands();
    AddRun();
    AddOperatorCommands();
  }

  int Run(std::vector<std::string> arguments) {
    // What follows "--" is the job's, whatever it looks like.
    const auto dashes = std::ranges::find(arguments, "--");
    const bool is_run = std::find(arguments.begin(), dashes, "run") != dashes;
    const bool has_bare_job = is_run && dashes == arguments.end();
    if (is_run) {
      job_.command.assign(dashes, arguments.end());
      arguments.erase(dashes, arguments.end());
    } else if (std::find(arguments.begin(), dashes, "mark-busy") != dashes) {
      std::erase(arguments, "--");
    }
    // CLI11 would take the next argument for the value of "--control.socket=".
    for (auto word = arguments.begin(); word != arguments.end() && !has_bare_job; ++word) {
      if (!word->starts_with("--") || word->find('=') != word->size() - 1) continue;
      word->pop_back();
      word = arguments.emplace(word + 1);
    }
    std::ranges::reverse(arguments);
    try {
      app_.parse(arguments);
      const std::vector<CLI::App*> chosen = app_.get_subcommands();
      actions_.at(chosen.empty() ? "serve" : chosen.front()->get_name())();
      return status_;
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      return Fail(kWrongCall, std::string(error.what()) + "; see --help");
    } catch (const UsageError& error) {
      return Fail(kWrongCall, error.what());
    } catch (const std::exception& error) {
      return Fail(kFailure, error.what());
    }
  }

 private:
  int Fail(int status, const std::string& message) const {
    Say(message);
    return app_.got_subcommand("run") ? kRunFailure : status;
  }

  // All of them if `only` is empty.
  void AddSettings(CLI::App& command, const std::vector<std::string_view>& only) {
    for (const Flag& flag : SettingFlags()) {
      if (!only.empty() && std::ranges::count(only, flag.name) == 0) continue;
      const auto store = [this, flag](const std::string& value) {
        std::string& stored = flags_[flag.name];
        stored = flag.value_name == "LIST" && !stored.empty() ? Join({stored, value}, ",") : value;
      };
      CLI::Option* option =
          flag.value_name.empty()
              ? command.add_flag(flag.name)->description(flag.help)
              : command.add_option(flag.name)->description(flag.help)->type_name(flag.value_name);
      option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->each(store)->group("Settings");
    }
  }

  CLI::App& AddLocal(const std::string& name, const std::string& help,
                     std::function<void()> action) {
    actions_[name] = std::move(action);
    CLI::App& command = *app_.add_subcommand(name, help)->footer("");
    AddSettings(command, {});
    return command;
  }

  CLI::App& AddClient(const std::string& name, const std::string& help,
                      std::function<void()> action) {
    actions_[name] = std::move(action);
    CLI::App& command = *app_.add_subcommand(name, help)->footer("");
    AddSettings(command, {"--config.file", "--control.socket"});
    return command;
  }

  // Commands whose output is their result keep routine lines out of the log.
  LoadedSettings Load(log::Level least_level) const {
    NamedValues environment;
    for (const std::string& variable : Environment()) {
      const size_t equals = variable.find('=');
      environment.emplace(variable.substr(0, equals), variable.substr(equals + 1));
    }
    LoadedSettings loaded = LoadSettings(flags_, environment);
    const log::Level level = loaded.settings.log.level;
    log::SetUp(loaded.origins.contains("log.level") ? level : std::max(level, least_level));
    for (const std::string& warning : loaded.warnings) log::Write(log::Level::kWarning, warning);
    return loaded;
  }

  Settings Quietly() const { return Load(log::Level::kWarning).settings; }

  std::string Ask(const std::vector<std::string>& words) const {
    return ControlClient(Quietly().control.socket).Ask(words);
  }

  void AddLocalCommands() {
    AddLocal("serve", "Serve /metrics and the control socket",
             [this] { Serve(Load(log::Level::kDebug).settings); });
    AddLocal("metrics", "Print one scrape; needs no daemon", [this] { PrintMetrics(Quietly()); });
    AddLocal("devices", "List host memory, and each GPU with its CUDA properties; needs no daemon",
             [this] { PrintDevices(Quietly(), json_); })
        .add_flag("--json", json_, "Print JSON");
    AddLocal("check-config", "Print the settings in effect, or what is wrong with them",
             [this] {
               const LoadedSettings loaded = Load(log::Level::kWarning);
               const Settings::Web& web = loaded.settings.web;
               CheckHttpOptions({web.listen_address, web.allow, web.config_file});
               Print(DescribeSettings(loaded));
             })
        .add_option_function<std::string>(
            "FILE", [this](const std::string& file) { flags_["--config.file"] = file; },
            "The configuration file");
    AddClient(
        "reference", "Print the reference of all metrics or all settings, as Markdown",
        [this] { Print(topic_ == "metrics" ? Catalog::Reference() : ConfigurationReference()); })
        .add_option("TOPIC", topic_)
        ->required()
        ->check(CLI::IsMember({"metrics", "configuration"}));
  }

  void AddSchedulerCommands() {
    AddClient("next", "Print the least busy device of a pool", [this] {
      Print(Printable(Ask({"next", job_.pool})) + '\n');
    }).add_option("--pool", job_.pool, "The pool (default: all GPUs)");

    CLI::App& mark = AddClient("mark-busy", "Report time that a device spent working", [this] {
      const std::vector<std::string> words = app_.get_subcommand("mark-busy")->remaining();
      if (words.size() != 2)
        throw UsageError("usage: gputally mark-busy [--pool P] DEVICE DURATION");
      Ask({"mark-busy", words[0], FormatDuration(ParseRequestDuration(words[1])), job_.pool});
    });
    mark.add_option("--pool", job_.pool, "The pool (default: all GPUs)");
    // As extras, so that a negative duration is refused for what it is and not taken for a flag.
    mark.allow_extras()->formatter(std::make_shared<UsageFormatter>("DEVICE DURATION"));
    mark.footer("DEVICE is a UUID or a number. DURATION is a time such as 250ms, or seconds.");

    CLI::App& status = AddClient("status", "Show each GPU's health, load, owners and leases",
                                 [this] { PrintStatus(Quietly(), json_, watch_); });
    status.add_flag("--json", json_, "Print JSON");
    status.add_flag("--watch", watch_, "Show it anew every second");
  }

  void AddRun() {
    CLI::App& run =
        AddClient("run", "Lease the least busy GPUs, and execute a command on them", [this] {
          std::vector<std::string> words = app_.get_subcommand("run")->remaining();
          if (!words.empty() && words[0].starts_with('-'))
            throw UsageError("unknown option " + words[0]);
          if (!words.empty() && job_.wait && ParseDuration(words[0])) {
            throw UsageError("write --wait=" + words[0] + " to give up after that long");
          }
          if (words.empty() && !job_.command.empty()) job_.command.erase(job_.command.begin());
          job_.command.insert(job_.command.begin(), words.begin(), words.end());
          if (job_.command.empty()) throw UsageError("usage: gputally run [OPTIONS] -- COMMAND...");
          status_ = RunJob(Quietly(), job_);
        });
    run.prefix_command()->formatter(std::make_shared<UsageFormatter>("-- COMMAND..."));
    run.footer(
        "The exit status is the command's; 125 if gputally fails, 126 if the command cannot "
        "be\nexecuted, 127 if it is not found.");
    AddSettings(run, {"--path.cuda-probe"});
    run.add_option("--pool", job_.pool, "The pool to choose from (default: all GPUs)");
    run.add_option("--gpus", job_.gpus, "How many GPUs (default: 1)")
        ->check(CLI::Range(1, 256).description(""))
        ->type_name("N");
    run.add_option("--memory")
        ->description("Memory that each must have free, such as 20GiB")
        ->type_name("SIZE")
        ->each([this](const std::string& text) {
          const std::optional<uint64_t> bytes = ParseSize(text);
          if (!bytes)
            throw UsageError("--memory is '" + text + "', but must be a size such as 20GiB");
          job_.memory = *bytes;
        });
    run.add_flag("--exclusive", job_.exclusive, "Take unused GPUs, and bar later leases");
    run.add_flag("--wait")
        ->description("Wait for suitable GPUs; --wait=10m gives up after that long")
        ->each([this](const std::string& text) {
          job_.wait = true;
          if (text == "true") return;
          job_.timeout = ParseDuration(text);
          if (!job_.timeout)
            throw UsageError("--wait is '" + text + "', but must be a time such as 10m");
        });
  }

  void AddOperatorCommands() {
    AddClient("pause", "Let go of the driver, so that it can be upgraded or a GPU reset",
              [this] { Ask({"pause", FormatDuration(ParseRequestDuration(pause_))}); })
        .add_option("--for", pause_, "Resume after this long (default: " + pause_ + ")")
        ->type_name("DURATION");
    AddClient("resume", "End a pause", [this] { Ask({"resume"}); });
    AddClient("clear-fault", "Forget a GPU's hardware Xid, so that it can be healthy again",
              [this] { Ask({"clear-fault", gpu_}); })
        .add_option("GPU", gpu_, "A UUID or an index")
        ->required();
  }

  CLI::App app_{"Prometheus exporter for GPU nodes.", "gputally"};
  std::map<std::string, std::function<void()>> actions_;
  int status_ = 0;

  NamedValues flags_;
  Job job_{.pool = std::string(kDefaultPool)};
  bool json_ = false;
  bool watch_ = false;
  std::string topic_;
  std::string gpu_;
  std::string pause_ = FormatDuration(kDefaultPause);
};

}  // namespace

int RunCommandLine(std::vector<std::string> arguments) {
  return CommandLine().Run(std::move(arguments));
}

}  // namespace gputally
