// Each command is one function here, which declares its options and says what it does, and one
// entry in RunCommandLine.

#include "commands/command_line.h"

#include <fmt/core.h>

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <memory>

#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "commands/command_set.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "control/client.h"
#include "control/protocol.h"
#include "http/server.h"
#include "metrics/catalog.h"
#include "store/usage_report.h"

namespace gputally {
namespace {

// Adds to the usage line the arguments that a command takes as Words.
class UsageFormatter : public CLI::Formatter {
 public:
  UsageFormatter(const CLI::App& command, std::string words) : words_(std::move(words)) {
    column_width(command.get_formatter()->get_column_width());
  }

  std::string make_usage(const CLI::App* /*command*/, std::string name) const override {
    return fmt::format("Usage: {} [OPTIONS] {}\n", name, words_);
  }

 private:
  std::string words_;
};

void DescribeWords(Subcommand& command, const std::string& words, const std::string& footer) {
  command.options.formatter(std::make_shared<UsageFormatter>(command.options, words));
  command.options.footer(footer);
}

// The action of a command that either succeeds or throws.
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

std::shared_ptr<std::string> AddPool(Subcommand& command) {
  auto pool = std::make_shared<std::string>(kDefaultPool);
  command.options.add_option("--pool", *pool, "The pool (default: all GPUs)");
  return pool;
}

std::string Ask(const CommandSet& set, const std::vector<std::string>& words) {
  return ControlClient(set.Load().settings.control.socket).Ask(words);
}

void AddServe(CommandSet& set) {
  set.AddLocal("serve", "Serve /metrics and the control socket").action =
      Succeeding([&set] { Serve(set.Load(log::Level::kDebug).settings); });
}

void AddMetrics(CommandSet& set) {
  set.AddLocal("metrics", "Print one scrape; needs no daemon").action =
      Succeeding([&set] { PrintMetrics(set.Load().settings); });
}

void AddDevices(CommandSet& set) {
  Subcommand& command = set.AddLocal(
      "devices", "List host memory, and each GPU with its CUDA properties; needs no daemon");
  const auto json = AddSwitch(command, "--json", "Print JSON");
  command.action = Succeeding([&set, json] { PrintDevices(set.Load().settings, *json); });
}

void AddCheckConfig(CommandSet& set) {
  Subcommand& command =
      set.AddLocal("check-config", "Print the settings in effect, or what is wrong with them");
  command.options.add_option_function<std::string>(
      "FILE", [&set](const std::string& file) { set.SetFlag("--config.file", file); },
      "The configuration file");
  command.action = Succeeding([&set] {
    const LoadedSettings loaded = set.Load();
    const Settings::Web& web = loaded.settings.web;
    CheckHttpOptions({web.listen_address, web.allow, web.config_file});
    Print(DescribeSettings(loaded));
  });
}

void AddReference(CommandSet& set) {
  Subcommand& command =
      set.AddClient("reference", "Print the reference of all metrics or all settings, as Markdown");
  const auto topic = std::make_shared<std::string>();
  command.options.add_option("TOPIC", *topic)
      ->required()
      ->check(CLI::IsMember({"metrics", "configuration"}));
  command.action = Succeeding(
      [topic] { Print(*topic == "metrics" ? Catalog::Reference() : ConfigurationReference()); });
}

void AddNext(CommandSet& set) {
  Subcommand& command = set.AddClient("next", "Print the least busy device of a pool");
  const auto pool = AddPool(command);
  command.action = Succeeding([&set, pool] { Print(Printable(Ask(set, {"next", *pool})) + '\n'); });
}

void AddMarkBusy(CommandSet& set) {
  Subcommand& command = set.AddClient("mark-busy", "Report time that a device spent working");
  const auto pool = AddPool(command);
  // As extras, so that a negative duration is refused for what it is and not taken for a flag.
  command.options.allow_extras();
  set.IgnoreDoubleDashes(command);
  DescribeWords(command, "DEVICE DURATION",
                "DEVICE is a UUID or a number. DURATION is a time such as 250ms, or seconds.");
  command.action = Succeeding([&set, &command, pool] {
    const std::vector<std::string> words = CommandSet::Words(command);
    if (words.size() != 2) throw UsageError("usage: gputally mark-busy [--pool P] DEVICE DURATION");
    Ask(set, {"mark-busy", words[0], FormatDuration(ParseRequestDuration(words[1])), *pool});
  });
}

void AddStatus(CommandSet& set) {
  Subcommand& command = set.AddClient(
      "status", "Show which GPUs are free, what is wrong, and who has them", {"--path.procfs"});
  const auto status = std::make_shared<StatusOptions>();
  command.options.add_flag("--json", status->json, "Print JSON");
  command.options.add_flag("--processes", status->processes,
                           "Put pids and commands in the JSON too");
  command.options.add_flag("--watch", status->watch, "Show it anew every second");
  command.action = Succeeding([&set, status] { PrintStatus(set.Load().settings, *status); });
}

void AddJobOptions(CLI::App& options, Job& job) {
  options.add_option("--pool", job.pool, "The pool to choose from (default: all GPUs)");
  options.add_option("--gpus", job.gpus, "How many GPUs (default: 1)")
      ->check(CLI::Range(1, 256).description(""))
      ->type_name("N");
  options.add_option("--memory")
      ->description("Memory that each must have free, such as 20GiB")
      ->type_name("SIZE")
      ->each([&job](const std::string& text) {
        const std::optional<uint64_t> bytes = ParseSize(text);
        if (!bytes)
          throw UsageError("--memory is '" + text + "', but must be a size such as 20GiB");
        job.memory = *bytes;
      });
  options.add_flag("--exclusive", job.exclusive, "Take unused GPUs, and bar later leases");
  options.add_flag("--wait")
      ->description("Wait for suitable GPUs; --wait=10m gives up after that long")
      ->each([&job](const std::string& text) {
        job.wait = true;
        if (text == "true") return;
        job.timeout = ParseDuration(text);
        if (!job.timeout) {
          throw UsageError("--wait is '" + text + "', but must be a time such as 10m");
        }
      });
}

// The job's own command line. Without "--", its first word may be a mistake in our options.
std::vector<std::string> JobCommand(std::vector<std::string> words, bool waits) {
  const std::string first = words.empty() ? "" : words.front();
  if (first == "--") {
    words.erase(words.begin());
  } else if (first.starts_with('-')) {
    throw UsageError("unknown option " + first);
  } else if (waits && ParseDuration(first)) {
    throw UsageError("write --wait=" + first + " to give up after that long");
  }
  if (words.empty()) throw UsageError("usage: gputally run [OPTIONS] -- COMMAND...");
  return words;
}

void AddRun(CommandSet& set) {
  Subcommand& command = set.AddClient(
      "run", "Lease the least busy GPUs, and execute a command on them", {"--path.cuda-probe"});
  command.wrong_call_status = command.failure_status = 125;
  const auto job = std::make_shared<Job>(Job{.pool = std::string(kDefaultPool)});
  AddJobOptions(command.options, *job);
  CommandSet::EndOptionsAtFirstWord(command);
  DescribeWords(command, "-- COMMAND...",
                "The exit status is the command's; 125 if gputally fails, 126 if the command "
                "cannot be\nexecuted, 127 if it is not found.");
  command.action = [&set, &command, job] {
    job->command = JobCommand(CommandSet::Words(command), job->wait);
    return RunJob(set.Load().settings, *job);
  };
}

void AddPause(CommandSet& set) {
  Subcommand& command =
      set.AddClient("pause", "Let go of the driver, so that it can be upgraded or a GPU reset");
  const auto length = std::make_shared<std::string>(FormatDuration(kDefaultPause));
  command.options.add_option("--for", *length, "Resume after this long (default: " + *length + ")")
      ->type_name("DURATION");
  command.action = Succeeding(
      [&set, length] { Ask(set, {"pause", FormatDuration(ParseRequestDuration(*length))}); });
}

void AddResume(CommandSet& set) {
  set.AddClient("resume", "End a pause").action = Succeeding([&set] { Ask(set, {"resume"}); });
}

std::shared_ptr<std::string> AddText(Subcommand& command, const std::string& name,
                                     const std::string& type, const std::string& help,
                                     bool required = false) {
  auto text = std::make_shared<std::string>();
  command.options.add_option(name, *text, help)->type_name(type)->required(required);
  return text;
}

void AddCheck(CommandSet& set) {
  Subcommand& command = set.AddClient("check", "Say in one line whether the GPUs are fit for work");
  const auto gpu =
      AddText(command, "--gpu", "GPU", "Only this one: an index, a UUID or a PCI address");
  const auto nagios = AddSwitch(command, "--nagios", "Exit with 0, 2 and 3 instead");
  command.options.footer("The exit status is 0 for fit, 1 for unfit, and 2 if it cannot tell.");
  command.action = [&set, gpu, nagios] {
    return Check([&] { return set.Load().settings; }, *gpu, *nagios);
  };
}

void AddEvents(CommandSet& set) {
  Subcommand& command = set.AddClient("events", "List what happened to each GPU, and who was on it",
                                      {"--state.directory"});
  const auto since =
      AddText(command, "--since", "TIME", "A date, a date and time, or an age such as 7d");
  const auto gpu =
      AddText(command, "--gpu", "GPU", "Only this one: an index, a UUID or a PCI address");
  const auto json = AddSwitch(command, "--json", "Print JSON");
  command.action = Succeeding(
      [&set, since, gpu, json] { PrintEvents(set.Load().settings, *since, *gpu, *json); });
}

void AddDrain(CommandSet& set) {
  Subcommand& command = set.AddClient("drain", "Take a GPU out of service until clear-fault");
  const auto gpu = AddText(command, "GPU", "", "An index, a UUID or a PCI address", true);
  const auto reason =
      AddText(command, "--reason", "TEXT", "Why, for whoever finds it drained", true);
  command.action = Succeeding([&set, gpu, reason] { Drain(set.Load().settings, *gpu, *reason); });
}

void AddClearFault(CommandSet& set) {
  Subcommand& command = set.AddClient(
      "clear-fault", "End a GPU's drain and remembered faults, or forget a missing GPU");
  const auto gpu = AddText(command, "GPU", "", "An index, a UUID, a PCI address, or all", true);
  command.action = Succeeding([&set, gpu] { ClearFault(set.Load().settings, *gpu); });
}

void AddReport(CommandSet& set) {
  Subcommand& command =
      set.AddClient("report", "Sum up who used the GPUs, and how much", {"--state.directory"});
  const auto report = std::make_shared<ReportOptions>();
  CLI::App& options = command.options;
  options
      .add_option("--since", report->since,
                  "A date, a date and time, or an age such as 30d (default: 7 days before the end)")
      ->type_name("TIME");
  options.add_option("--until", report->until, "The same; a date means its start (default: now)")
      ->type_name("TIME");
  options.add_option("--by", report->by, "What gets a row of its own (default: user)")
      ->type_name("KEY,...");
  options.add_option("--format", report->format, "table, csv or json (default: table)")
      ->transform(CLI::IsMember({"table", "csv", "json"}, CLI::ignore_case).description(""))
      ->type_name("FORMAT");
  options.footer("The keys are " + Join(ReportKeys(), ", ") + ".");
  command.action = Succeeding([&set, report] { PrintReport(set.Load().settings, *report); });
}

void AddJob(CommandSet& set) {
  Subcommand& command =
      set.AddClient("job", "Print one job's receipt for its GPUs", {"--state.directory"});
  const auto id = AddText(command, "ID", "", "A Slurm job or array task, or namespace/pod");
  const auto json = AddSwitch(command, "--json", "Print JSON");
  command.options.footer("With no ID: the job that you are in, or else your latest use of a GPU.");
  command.action = Succeeding([&set, id, json] { PrintReceipt(set.Load().settings, *id, *json); });
}

}  // namespace

int RunCommandLine(std::vector<std::string> arguments) {
  CommandSet set;
  // In the order of --help.
  for (const auto add : {AddServe, AddMetrics, AddDevices, AddCheckConfig, AddReference, AddNext,
                         AddMarkBusy, AddStatus, AddRun, AddPause, AddResume, AddCheck, AddEvents,
                         AddDrain, AddClearFault, AddReport, AddJob}) {
    add(set);
  }
  return set.Run(std::move(arguments));
}

}  // namespace gputally
