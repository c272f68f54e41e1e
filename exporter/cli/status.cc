// gputally status.

#include "record/status.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <future>
#include <map>
#include <memory>
#include <thread>
#include <utility>

#include "base/file.h"
#include "base/proc_stat.h"
#include "base/text.h"
#include "base/usage_error.h"
#include "base/workers.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "control/client.h"
#include "record/cluster_status.h"

namespace gputally {
namespace {

constexpr Duration kWatchPeriod = std::chrono::seconds(1);
constexpr Duration kClusterWatchPeriod = std::chrono::seconds(5);
constexpr std::string_view kClearScreen = "\x1b[H\x1b[2J";
// Reading a command line blocks while its process is stuck in the driver.
constexpr Duration kCommandLineTimeout = std::chrono::milliseconds(500);
constexpr size_t kMaxCommandBytes = 4096;

// Nothing if the caller may not read it, or sees another process under that pid.
Status::Text CommandOf(const std::string& directory, uint64_t start_ticks) {
  const std::optional<ProcStat> stat = ParseProcStat(ReadFile(directory + "/stat").value_or(""));
  if (!stat || stat->start_time != start_ticks) return std::nullopt;
  std::string command = ReadFile(directory + "/cmdline").value_or("").substr(0, kMaxCommandBytes);
  std::ranges::replace(command, '\0', ' ');
  return Trim(command).empty() ? std::nullopt : Status::Text(Trim(command));
}

double AgeOf(uint64_t start_ticks) {
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  const double started =
      static_cast<double>(start_ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
  return std::max(0.0, static_cast<double>(uptime.tv_sec) - started);
}

// The daemon knows no command line. They are read here, with the caller's privileges.
class Commands {
 public:
  explicit Commands(std::string procfs) : procfs_(std::move(procfs)) {}

  void AddTo(std::vector<Status::Process>& processes) {
    // A read that is still stuck from the last time is not made again.
    std::erase_if(reads_, [](const auto& entry) { return IsDoneBy(entry.second, Time()); });
    for (const Status::Process& process : processes) Start(process.pid, process.start_ticks);
    const Time deadline = Clock::now() + kCommandLineTimeout;
    for (Status::Process& process : processes) {
      process.looked_up = true;
      if (process.start_ticks) process.age_seconds = AgeOf(*process.start_ticks);
      const auto read = reads_.find(process.pid);
      if (read != reads_.end() && IsDoneBy(read->second, deadline))
        process.command = read->second.get();
    }
  }

 private:
  static bool IsDoneBy(const std::shared_future<Status::Text>& read, Time deadline) {
    return read.wait_until(deadline) == std::future_status::ready;
  }

  void Start(int pid, std::optional<uint64_t> start) {
    if (!start || reads_.contains(pid)) return;
    const auto command = std::make_shared<std::promise<Status::Text>>();
    const std::shared_future<Status::Text> read = command->get_future();
    const bool started =
        readers_.Run([command, directory = fmt::format("{}/{}", procfs_, pid), start] {
          command->set_value(CommandOf(directory, *start));
        });
    if (started) reads_[pid] = read;
  }

  std::string procfs_;
  std::map<int, std::shared_future<Status::Text>> reads_;  // By pid.
  Workers readers_{64, 65'536};
};

}  // namespace

int PrintStatus(const Scope& scope, const StatusOptions& options) {
  if (scope.cluster && options.processes)
    throw UsageError(
        "--processes works only on a node, since pids are never sent over the network");
  const Settings& settings = scope.node.settings;
  Commands commands(settings.path.procfs);
  const auto fetch = [&] {
    if (scope.cluster) {
      scope.cluster->lacks() = {};
      const FromNodes<Status> nodes = scope.cluster->Statuses();
      return options.json ? JsonText(ClusterStatusJson(nodes), options.watch ? -1 : 2) + '\n'
                          : ClusterStatusScreen(nodes);
    }
    std::vector<std::string> request = {"status"};
    if (options.processes || !options.json) request.emplace_back("processes");
    auto status = ParseJson<Status>(ControlClient(settings.control.socket).Ask(request));
    if (status.processes) commands.AddTo(*status.processes);
    if (!options.json) return StatusScreen(status);
    return JsonText(EncodeJson(status), options.watch ? -1 : 2) + '\n';
  };
  std::string text = fetch();
  const bool redraws = options.watch && !options.json && isatty(STDOUT_FILENO) != 0;
  while (true) {
    Print(std::string(redraws ? kClearScreen : "") + text);
    const int status = scope.Conclude();
    if (!options.watch) return status;
    std::this_thread::sleep_for(scope.cluster ? kClusterWatchPeriod : kWatchPeriod);
    try {
      text = fetch();
    } catch (const DaemonGone& error) {
      if (!redraws) throw;
      text = Printable(error.what(), 1000) + '\n';
    }
  }
}

}  // namespace gputally
