// gputally test.

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "base/usage_error.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/visible_gpus.h"
#include "control/client.h"
#include "control/protocol.h"
#include "loop/signal_watch.h"
#include "model/inventory/uuid.h"
#include "model/scheduler/occupancy.h"
#include "record/board.h"
#include "supervisor/options.h"
#include "supervisor/supervisor.h"
#include "tester/scheduler_guard.h"
#include "tester/test_text.h"
#include "tester/test_watch.h"

namespace gputally {
namespace {

using Outcome = TestResult::Outcome;

// The test reads the GPUs itself, and often, so that it sees at once when somebody comes.
Settings ForWatching(Settings settings, bool has_daemon) {
  settings.state.directory.clear();
  settings.path.kmsg.clear();
  settings.collect = {.interval = std::chrono::milliseconds(100),
                      .timeout = settings.collect.timeout,
                      .skip_gpus = settings.collect.skip_gpus,
                      .cuda = false,
                      .xid = false,
                      .video = false,
                      .gpm = false};
  settings.owners.enabled = true;
  if (has_daemon) {
    settings.owners.slurm = false;
    settings.owners.job_map_dir.clear();
  }
  return settings;
}

std::optional<ControlClient> DaemonIfAny(const Settings& settings) {
  try {
    if (!settings.control.socket.empty()) return ControlClient(settings.control.socket);
    return std::nullopt;
  } catch (const DaemonGone&) {
    return std::nullopt;
  }
}

BoardSet PresentBoards(ControlClient& daemon) {
  BoardSet boards;
  try {
    for (ListedBoard& board : ParseJson<BoardList>(daemon.Ask({"boards"})).boards) {
      if (board.present) boards.Put(std::move(board));
    }
  } catch (const Refusal& refusal) {
    Say(fmt::format("earlier tests are not known: {}", refusal.what()));
  }
  return boards;
}

void LeaveOut(TestedGpu& gpu, std::string why, bool is_held) {
  gpu.is_held = is_held;
  gpu.result.findings = {std::move(why)};
}

bool IsLeftOut(const TestedGpu& gpu) { return !gpu.result.findings.empty(); }

// Without a daemon, the test's own node knows what Slurm and the job map have given.
void LeaveOutUnlessFree(const Node& node, const Gpu& gpu, TestedGpu& tested) {
  const char* job = std::getenv("SLURM_JOB_ID");
  const Occupancy occupancy(gpu, {}, node.accounting().AllocationsOn(gpu), node.now());
  const bool is_hidden = !gpu.tally[Reading::kProcesses] &&
                         (gpu.tally[Reading::kUtilization] > 0 || gpu.MuchMemoryUsed());
  // It would take its share of every speed.
  const bool desktop_is_busy = !gpu.processes.empty() && gpu.tally[Reading::kUtilization] > 0.2;
  if (!gpu.up()) {
    LeaveOut(tested, "it does not answer", /*is_held=*/false);
  } else if (gpu.tally[Reading::kMigEnabled] == 1) {
    LeaveOut(tested, "it is in MIG mode", /*is_held=*/false);
  } else if (gpu.tally[Reading::kComputeMode] == kComputeModeProhibited) {
    LeaveOut(tested, "its compute mode is prohibited", /*is_held=*/false);
  } else if (CountWorkers(gpu) > 0 || desktop_is_busy || is_hidden) {
    LeaveOut(tested, "a process is on it", /*is_held=*/true);
  } else if (gpu.UnexplainedMemory()) {
    LeaveOut(tested, "much of its memory is in use, by no process that can be seen",
             /*is_held=*/false);
  } else if (occupancy.SeenBy({}, {.slurm_job = job != nullptr ? job : ""}).given_to != nullptr) {
    LeaveOut(tested, "it is allocated to a job", /*is_held=*/true);
  }
}

std::vector<TestedGpu> ChooseGpus(const Settings& settings, const TestOptions& options,
                                  const Node& node, const BoardSet& boards) {
  // In an epilog that variable has Slurm's numbers, which need not be CUDA's.
  const auto visible = options.epilog ? std::nullopt : VisibleGpus(settings);
  std::vector<std::string> unmatched = options.gpus;
  std::vector<TestedGpu> chosen;
  for (const Gpu* gpu : node.devices().AllGpus()) {
    if (visible && std::ranges::count(*visible, CudaUuid(gpu->identity.uuid)) == 0) continue;
    const Board* board = boards.Find(gpu->identity.uuid);
    const Gpu named{.number = board != nullptr ? board->gpu : gpu->number,
                    .identity = gpu->identity};
    const auto names_it = [&](const std::string& name) { return named.IsNamed(name); };
    if (!options.gpus.empty() && std::ranges::none_of(options.gpus, names_it)) continue;
    std::erase_if(unmatched, names_it);
    LeaveOutUnlessFree(node, *gpu, chosen.emplace_back(TestedGpu{named.number, named.identity}));
  }
  if (!unmatched.empty())
    throw UsageError(fmt::format("there is no GPU '{}' here", Printable(unmatched.front(), 80)));
  if (chosen.empty()) {
    std::string detail = node.devices().driver().detail;
    if (detail.empty() && visible) detail = "CUDA_VISIBLE_DEVICES names none of this node's";
    throw std::runtime_error("there is no GPU to test" + (detail.empty() ? "" : ": " + detail));
  }
  return chosen;
}

// Leaves out the GPUs that the daemon does not grant, and drops those that are not the ending
// job's.
void TakeLease(ControlClient& daemon, bool is_epilog, std::vector<TestedGpu>& gpus) {
  std::vector<std::string> wanted;
  for (const TestedGpu& gpu : gpus) {
    if (!IsLeftOut(gpu)) wanted.push_back(gpu.identity.uuid);
  }
  if (is_epilog) std::erase_if(gpus, IsLeftOut);
  if (wanted.empty()) return;
  std::vector<std::string> request = {"test-lease", Join(wanted, ",")};
  if (is_epilog) {
    request.push_back(fmt::format("job={}", std::getenv("SLURM_JOB_ID")));
    request.push_back(fmt::format("slurm={}", std::getenv("SLURM_JOB_GPUS")));
  }
  std::string granted;
  std::string reply;
  try {
    reply = daemon.Ask(request);
    granted = reply.substr(0, reply.find(' '));
  } catch (const Refusal& refusal) {
    reply = refusal.what();
    if (!reply.starts_with("pool ")) throw;
  }
  const std::vector<std::string> reasons = SplitRefusal(reply);
  std::erase_if(gpus, [&](TestedGpu& gpu) {
    if (IsLeftOut(gpu) || std::ranges::count(Split(granted, ","), gpu.identity.uuid) > 0)
      return false;
    const std::string start = fmt::format("GPU {}: ", gpu.number);
    const auto reason = std::ranges::find_if(
        reasons, [&](const std::string& each) { return each.starts_with(start); });
    const bool is_known = reason != reasons.end();
    LeaveOut(gpu, is_known ? reason->substr(start.size()) : "the daemon does not know it",
             /*is_held=*/is_known && reason->find("unhealthy") == std::string::npos);
    return is_epilog && !is_known;
  });
}

// Returns whether the daemon took them all. It connects anew, since the daemon may have restarted.
bool Record(const Settings& settings, const std::vector<TestedGpu>& gpus) {
  bool took_all = true;
  for (const TestedGpu& gpu : gpus) {
    if (gpu.result.outcome == Outcome::kUntested) continue;
    std::vector<std::string> request = {"test-result", gpu.identity.uuid};
    const std::string json = JsonText(EncodeJson(gpu.result));
    for (const std::string_view word : Split(json, " ")) request.emplace_back(word);
    try {
      ControlClient(settings.control.socket).Ask(request);
    } catch (const std::runtime_error& error) {
      took_all = false;
      const bool is_denied = std::string_view(error.what()).starts_with("permission denied");
      Say(is_denied ? "this is not recorded: only the tests of root and the daemon's user count"
                    : fmt::format("GPU {}'s result is not recorded: {}", gpu.number, error.what()));
      if (is_denied) break;
    }
  }
  return took_all;
}

int ExitStatusFor(const std::vector<TestedGpu>& gpus, bool were_named) {
  bool is_complete = !std::ranges::all_of(gpus, &TestedGpu::is_held);
  for (const TestedGpu& gpu : gpus) {
    if (gpu.result.outcome >= Outcome::kWeak) return 1;
    is_complete &= gpu.result.outcome == Outcome::kPassed || (gpu.is_held && !were_named);
  }
  return is_complete ? 0 : 2;
}

void RequireRightPlace(const Settings& settings, const TestOptions& options, bool has_daemon) {
  if (options.epilog) {
    if (std::getenv("SLURM_JOB_ID") == nullptr || std::getenv("SLURM_JOB_GPUS") == nullptr)
      throw UsageError(
          "--epilog needs SLURM_JOB_ID and SLURM_JOB_GPUS, which Slurm gives an epilog");
    if (!has_daemon) throw std::runtime_error("--epilog needs the daemon, to tell the job's GPUs");
  } else if (const std::string why = options.force ? "" : WhyAJobMayCome(settings); !why.empty()) {
    throw std::runtime_error(why + ". To test all the same, add --force.");
  }
}

}  // namespace

int TestGpus(const Settings& settings, const TestOptions& options) {
  std::optional<ControlClient> daemon = DaemonIfAny(settings);
  RequireRightPlace(settings, options, daemon.has_value());
  TestPlan plan{options.length, options.plant.empty() ? "none" : options.plant,
                settings.collect.timeout, daemon ? PresentBoards(*daemon) : BoardSet(),
                [](const std::string& line) { Say(line); }};

  const Settings watching = ForWatching(settings, daemon.has_value());
  EventLoop loop;
  // What has been found by then still counts.
  const SignalWatch signals(loop, [&](int) { plan.is_interrupted = true; });
  Node node(NodeOptionsFor(watching));
  Supervisor supervisor(loop, node, watching, [](const std::vector<Event>&) {}, [] {});
  loop.RunUntil([&] { return supervisor.ready() || plan.is_interrupted; });
  if (plan.is_interrupted) return 2;
  std::vector<TestedGpu> gpus = ChooseGpus(settings, options, supervisor.Snapshot(), plan.boards);
  if (daemon) TakeLease(*daemon, options.epilog, gpus);
  std::vector<TestedGpu*> free;
  for (TestedGpu& gpu : gpus) {
    if (!IsLeftOut(gpu)) free.push_back(&gpu);
  }
  RunTests(loop, node.devices(), plan, free);
  supervisor.Stop();

  for (TestedGpu& gpu : gpus) gpu.result.time = loop.moment().wall;
  const bool is_recorded = daemon && options.plant.empty() && Record(settings, gpus);
  Print(options.json ? TestJson(gpus, is_recorded) : TestText(gpus, options.length > Duration(0)));
  if (!options.plant.empty()) {
    Say("the fault was planted, so this is not recorded");
  } else if (!daemon) {
    Say("no daemon runs, so this is not recorded");
  }
  return ExitStatusFor(gpus, /*were_named=*/!options.gpus.empty());
}

}  // namespace gputally
