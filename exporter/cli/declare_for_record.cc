#include "base/text.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "record/report_shape.h"

namespace gputally {
namespace {

void AddReport(CommandSet& set) {
  Subcommand& command = set.AddClient("report", "Sum up who used the GPUs, and how much",
                                      {"--state.directory", "--billing.time-zone"});
  const auto report = std::make_shared<ReportOptions>();
  CLI::App& options = command.options;
  AddPeriod(command, report->period, "7 days before the end");
  options
      .add_option_function<std::string>(
          "--user", [report](const std::string& name) { report->user = Trim(name); },
          "Only this user's usage; me for your own")
      ->type_name("NAME");
  options
      .add_option_function<std::string>(
          "--account", [report](const std::string& name) { report->account = Trim(name); },
          "Only this account's")
      ->type_name("NAME");
  options
      .add_option("--sort", report->sort, "held, busy, idle, energy or jobs, with the most first")
      ->transform(
          CLI::IsMember(std::vector<std::string>(std::begin(kSortOrders), std::end(kSortOrders)),
                        CLI::ignore_case)
              .description(""))
      ->type_name("FIGURE");
  options.add_option("--top", report->top, "Only that many rows, by --sort or else by held time")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->type_name("N");
  options.add_option("--by", report->by, "What gets a row of its own (default: user)")
      ->type_name("KEY,...");
  options.add_option("--format", report->format, "table, csv or json (default: table)")
      ->transform(CLI::IsMember({"table", "csv", "json"}, CLI::ignore_case).description(""))
      ->type_name("FORMAT");
  options.add_flag_callback(
             "--json", [report] { report->format = "json"; }, "Print JSON")
      ->excludes("--format");
  options.footer("The keys are " + Join(CommandReportKeys(), ", ") + ".");
  command.action = [scope = AddScope(set, command), report] {
    return PrintReport(scope(), *report);
  };
}

void AddBackup(CommandSet& set) {
  Subcommand& command = set.AddClient(
      "backup", "Copy the whole store to one file, while the daemon runs", {"--state.directory"});
  const auto file = AddText(command, "FILE", "", "The file to write", true);
  const auto force = AddSwitch(command, "--force", "Replace FILE if it exists");
  command.action = [&set, file, force] { return MakeBackup(LocateRecord(set), *file, *force); };
}

void AddRestore(CommandSet& set) {
  Subcommand& command =
      set.AddClient("restore", "Put a backup in the store's place, while the daemon is stopped",
                    {"--state.directory"});
  const auto file = AddText(command, "FILE", "", "A file that backup has written", true);
  command.options.footer("The store that it replaces is kept, and so are its faults and drains.");
  command.action = Succeeding([&set, file] { RestoreBackup(LocateRecord(set), *file); });
}

void AddForgetUser(CommandSet& set) {
  Subcommand& command =
      set.AddClient("forget-user", "Erase a person's name from the record, and keep the hours");
  const auto user = AddText(command, "NAME", "", "The user, as reports show it", true);
  const auto yes = AddSwitch(command, "--yes", "Do not ask");
  command.options.footer("It needs the daemon, and refuses while that user holds a GPU.");
  command.action = [&set, user, yes] { return ForgetUser(set.Load().settings, *user, *yes); };
}

}  // namespace

void AddCommandsForRecord(CommandSet& set) {
  set.StartGroup("Billing, and the record");
  AddReport(set);
  set.AddExamples({"report --month last --by account --format csv",
                   "report --since 1w --by user,job --sort idle --top 10"});
  AddBackup(set);
  set.AddExamples({"backup /srv/backup/gpu01.db"});
  AddRestore(set);
  set.AddExamples({"restore /srv/backup/gpu01.db"});
  AddForgetUser(set);
  set.AddExamples({"forget-user ada"});
}

}  // namespace gputally
