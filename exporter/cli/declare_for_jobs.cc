#include "base/text.h"
#include "base/units.h"
#include "base/usage_error.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/output.h"
#include "control/protocol.h"

namespace gputally {
namespace {

std::shared_ptr<std::string> AddPool(Subcommand& command) {
  auto pool = std::make_shared<std::string>(kDefaultPool);
  command.options.add_option("--pool", *pool, "The pool (default: all GPUs)");
  return pool;
}

void AddJobOptions(CLI::App& options, RunOptions& job) {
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
  options.add_flag("--numbers", job.numbers, "Give CUDA_VISIBLE_DEVICES as numbers, not as UUIDs");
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

void AddStatus(CommandSet& set) {
  Subcommand& command = set.AddClient(
      "status", "Show which GPUs are free, what is wrong, and who has them", {"--path.procfs"});
  const auto status = std::make_shared<StatusOptions>();
  command.options.add_flag("--json", status->json, "Print JSON");
  command.options.add_flag("--processes", status->processes,
                           "Put pids and commands in the JSON too");
  command.options.add_flag("--watch", status->watch,
                           "Show it anew every second, or every five for a cluster");
  command.action = [scope = AddScope(set, command), status] {
    return PrintStatus(scope(), *status);
  };
}

void AddRun(CommandSet& set) {
  Subcommand& command = set.AddClient(
      "run", "Lease the least busy GPUs, and execute a command on them", {"--path.cuda-probe"});
  command.wrong_call_status = command.failure_status = 125;
  const auto job = std::make_shared<RunOptions>(RunOptions{.pool = std::string(kDefaultPool)});
  AddJobOptions(command.options, *job);
  CommandSet::EndOptionsAtFirstWord(command);
  CommandSet::DescribeWords(
      command, "-- COMMAND...",
      "The exit status is the command's; 125 if gputally fails, 126 if the command "
      "cannot be\nexecuted, 127 if it is not found.");
  command.action = [&set, &command, job] {
    job->command = JobCommand(CommandSet::Words(command), job->wait);
    return RunJob(set.Load().settings, *job);
  };
}

void AddJob(CommandSet& set) {
  Subcommand& command =
      set.AddClient("job", "Print one job's receipt for its GPUs", {"--state.directory"});
  const auto id = AddText(command, "ID", "", "A Slurm job, step, array or task; or namespace/pod");
  const auto json = AddSwitch(command, "--json", "Print JSON");
  command.options.footer("With no ID: the job that you are in, or else your latest use of a GPU.");
  command.action = [scope = AddScope(set, command), id, json] {
    return PrintReceipt(scope(), *id, *json);
  };
}

void AddJobs(CommandSet& set) {
  Subcommand& command =
      set.AddClient("jobs", "List jobs: when, where, how busy, and the worst finding",
                    {"--state.directory", "--billing.time-zone"});
  const auto jobs = std::make_shared<JobsOptions>();
  CLI::App& options = command.options;
  options.add_option("--user", jobs->user, "Only this user's; me for your own")->type_name("NAME");
  options.add_option("--account", jobs->account, "Only this account's")->type_name("NAME");
  AddPeriod(command, jobs->period, "7 days before the end");
  options.add_flag("--json", jobs->json, "Print JSON");
  command.action = [scope = AddScope(set, command), jobs] { return PrintJobs(scope(), *jobs); };
}

void AddNext(CommandSet& set) {
  Subcommand& command = set.AddClient("next", "Print the least busy device of a pool");
  const auto pool = AddPool(command);
  const auto json = AddSwitch(command, "--json", "Print JSON");
  command.action = Succeeding([&set, pool, json] {
    const std::string device = Ask(set, {"next", *pool});
    Print((*json ? JsonText({{"pool", *pool}, {"device", device}}) : Printable(device)) + '\n');
  });
}

void AddMarkBusy(CommandSet& set) {
  Subcommand& command = set.AddClient("mark-busy", "Report time that a device spent working");
  const auto pool = AddPool(command);
  // As extras, so that a negative duration is refused for what it is and not taken for a flag.
  command.options.allow_extras();
  set.IgnoreDoubleDashes(command);
  CommandSet::DescribeWords(
      command, "DEVICE DURATION",
      "DEVICE is a UUID or a number. DURATION is a time such as 250ms, or seconds.");
  command.action = Succeeding([&set, &command, pool] {
    const std::vector<std::string> words = CommandSet::Words(command);
    if (words.size() != 2) throw UsageError("usage: gputally mark-busy [--pool P] DEVICE DURATION");
    Ask(set, {"mark-busy", words[0], FormatDuration(ParseRequestDuration(words[1])), *pool});
  });
}

}  // namespace

void AddCommandsForJobs(CommandSet& set) {
  set.StartGroup("Running jobs");
  AddStatus(set);
  set.AddExamples({"status --watch", "status --nodes gpu[01-16]"});
  AddRun(set);
  set.AddExamples({"run --gpus 2 --memory 20GiB --wait -- python train.py",
                   "run --exclusive --numbers -- ./launch"});
  AddJob(set);
  set.AddExamples({"job", "job 501", "job team-a/trainer-0"});
  AddJobs(set);
  set.AddExamples({"jobs --user me", "jobs --account physics --month last"});
  AddNext(set);
  set.AddExamples({"next --pool fast"});
  AddMarkBusy(set);
  set.AddExamples({"mark-busy 0 250ms"});
}

}  // namespace gputally
