#include "base/units.h"
#include "cli/commands.h"
#include "cli/drain_check.h"
#include "cli/options.h"
#include "control/protocol.h"
#include "loop/now.h"

namespace gputally {
namespace {

void AddCheck(CommandSet& set) {
  Subcommand& command = set.AddClient("check", "Say in one line whether the GPUs are fit for work");
  const auto check = std::make_shared<CheckOptions>();
  CLI::App& options = command.options;
  AddGpu(command, check->gpu);
  options.add_flag("--strict", check->strict, "Call a weak GPU unfit too");
  options.add_flag("--json", check->json, "Print JSON");
  options.add_flag("--nagios", check->nagios, "Exit with 0, 2 and 3 instead")->excludes("--json");
  auto previous = std::make_shared<std::optional<std::string>>();
  auto previous_time = std::make_shared<uint32_t>();
  options
      .add_option_function<std::string>(
          "--previous", [previous](const std::string& line) { *previous = line; },
          "The line that drained this node; its faults count until their cure is proved")
      ->type_name("LINE")
      ->excludes("--gpu", "--nagios", "--strict", "--json");
  options.add_option("--previous-time", *previous_time, "When that was, if the line has no ref")
      ->type_name("UNIX_SECONDS")
      ->needs("--previous");
  options.footer("The exit status is 0 for fit, 1 for unfit, and 2 if it cannot tell.");
  command.action = [&set, check, previous, previous_time] {
    const auto load = [&] { return set.Load().settings; };
    if (!*previous) return Check(load, *check);
    return CheckDrain(load,
                      {.line = **previous,
                       .time = *previous_time == 0 ? WallNow() : FromUnixSeconds(*previous_time)});
  };
}

void AddTest(CommandSet& set) {
  Subcommand& command = set.AddLocal("test", "Run known work on the free GPUs, and check it");
  command.failure_status = 2;
  const auto test = std::make_shared<TestOptions>();
  CLI::App& options = command.options;
  options.add_option("--gpu", test->gpus, std::string("Only these, each by ") + kGpuNames)
      ->delimiter(',')
      ->type_name("GPU,...");
  options.add_option("--for")
      ->description("Go on at full power for this long (default: a quick test of seconds)")
      ->type_name("DURATION")
      ->each([test](const std::string& text) { test->length = ParseRequestDuration(text); });
  options.add_flag("--force", test->force,
                   "Even if Slurm or the kubelet may start a job meanwhile");
  options.add_flag("--epilog", test->epilog,
                   "In Slurm's epilog: the GPUs of the job that has ended");
  options
      .add_option("--plant", test->plant,
                  "Plant a fault in the test's own data: memory, sm, slow-sm or copy")
      ->check(CLI::IsMember({"memory", "sm", "slow-sm", "copy"}).description(""))
      ->type_name("FAULT");
  options.add_flag("--json", test->json, "Print JSON");
  options.footer(
      "The exit status is 0 for a pass, 1 if a GPU failed or is weak, and 2 if one could not be "
      "tested.");
  command.action = [&set, test] { return TestGpus(set.Load().settings, *test); };
}

void AddEvents(CommandSet& set) {
  Subcommand& command = set.AddClient("events", "List what happened to each GPU, and who was on it",
                                      {"--state.directory", "--billing.time-zone"});
  const auto events = std::make_shared<EventsOptions>();
  AddPeriod(command, events->period, "the first event");
  AddGpu(command, events->gpu);
  command.options.add_option("--user", events->user, "Only those with this user on the GPU; or me")
      ->type_name("NAME");
  command.options.add_flag("--json", events->json, "Print JSON");
  command.action = [scope = AddScope(set, command), events] {
    return PrintEvents(scope(), *events);
  };
}

void AddBoards(CommandSet& set) {
  Subcommand& command =
      set.AddClient("boards", "List every board with its faults, or one's evidence for the vendor",
                    {"--state.directory"});
  const auto name =
      AddText(command, "SERIAL", "", "A serial number; or a UUID, an index or a PCI address");
  const auto json = AddSwitch(command, "--json", "Print JSON");
  command.action = [scope = AddScope(set, command), name, json] {
    return PrintBoards(scope(), *name, *json);
  };
}

void AddDrain(CommandSet& set) {
  Subcommand& command = set.AddClient("drain", "Take a GPU out of service until clear-fault");
  const auto gpu = AddText(command, "GPU", "", std::string("By ") + kGpuNames, true);
  const auto reason =
      AddText(command, "--reason", "TEXT", "Why, for whoever finds it drained", true);
  command.options.footer("The exit status is 1 if the drain could not be stored.");
  command.action = [&set, gpu, reason] { return Drain(set.Load().settings, *gpu, *reason); };
}

void AddClearFault(CommandSet& set) {
  Subcommand& command = set.AddClient(
      "clear-fault", "End a GPU's drain and remembered faults, or forget a missing GPU");
  const auto gpu = AddText(command, "GPU", "", std::string("all; or by ") + kGpuNames, true);
  const auto weak = AddSwitch(command, "--weak", "Instead, accept a weak GPU as it is");
  command.options.footer(
      "The exit status is 1 if a fault is still active, or the change could not be stored.");
  command.action = [&set, gpu, weak] { return ClearFault(set.Load().settings, *gpu, *weak); };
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

}  // namespace

void AddCommandsForHealth(CommandSet& set) {
  set.StartGroup("Looking after GPUs");
  AddCheck(set);
  set.AddExamples({"check", "check --strict --gpu 3"});
  AddTest(set);
  set.AddExamples({"test", "test --gpu 3 --for 5m"});
  AddEvents(set);
  set.AddExamples({"events --since 1w --gpu 3"});
  AddBoards(set);
  set.AddExamples({"boards", "boards 1650123456789"});
  AddDrain(set);
  set.AddExamples({"drain 3 --reason \"fan noise\""});
  AddClearFault(set);
  set.AddExamples({"clear-fault 3", "clear-fault --weak 3"});
  AddPause(set);
  set.AddExamples({"pause --for 30m"});
  AddResume(set);
  set.AddExamples({"resume"});
}

}  // namespace gputally
