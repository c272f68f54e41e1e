// gputally status.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <future>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>
#include <utility>

#include "base/file.h"
#include "base/text.h"
#include "base/workers.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "commands/status_screen.h"
#include "control/client.h"
#include "sources/host/proc_stat.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr Duration kWatchPeriod = std::chrono::seconds(1);
constexpr std::string_view kClearScreen = "\x1b[H\x1b[2J";
// Reading a command line blocks while its process is stuck in the driver.
constexpr Duration kPatienceWithCommands = std::chrono::milliseconds(500);
constexpr size_t kMaxCommandBytes = 4096;

// Null if the caller may not read it, or sees another process under that pid.
Json CommandOf(const std::string& directory, uint64_t start_ticks) {
  const std::optional<ProcStat> stat = ParseProcStat(ReadFile(directory + "/stat").value_or(""));
  if (!stat || stat->start_time != start_ticks) return nullptr;
  std::string command = ReadFile(directory + "/cmdline").value_or("").substr(0, kMaxCommandBytes);
  std::ranges::replace(command, '\0', ' ');
  return Trim(command).empty() ? Json() : Json(Trim(command));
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

  void AddTo(Json& processes) {
    // A read that is still stuck from the last time is not made again.
    std::erase_if(reads_, [](const auto& entry) { return IsDoneBy(entry.second, Time()); });
    for (const Json& process : processes) Start(process.at("pid"), process.at("start_ticks"));
    const Time deadline = Clock::now() + kPatienceWithCommands;
    for (Json& process : processes) {
      const Json start = process.at("start_ticks");
      const auto read = reads_.find(process.at("pid").get<int>());
      process.erase("start_ticks");
      process["age_seconds"] = start.is_null() ? Json() : Json(AgeOf(start));
      process["command"] =
          read != reads_.end() && IsDoneBy(read->second, deadline) ? read->second.get() : Json();
    }
  }

 private:
  static bool IsDoneBy(const std::shared_future<Json>& read, Time deadline) {
    return read.wait_until(deadline) == std::future_status::ready;
  }

  void Start(int pid, const Json& start) {
    if (start.is_null() || reads_.contains(pid)) return;
    const auto command = std::make_shared<std::promise<Json>>();
    const std::shared_future<Json> read = command->get_future();
    const bool started = readers_.Run([command, directory = fmt::format("{}/{}", procfs_, pid),
                                       start] { command->set_value(CommandOf(directory, start)); });
    if (started) reads_[pid] = read;
  }

  std::string procfs_;
  std::map<int, std::shared_future<Json>> reads_;  // By pid.
  Workers readers_{64, 65'536};
};

}  // namespace

void PrintStatus(const Settings& settings, const StatusOptions& options) {
  Commands commands(settings.path.procfs);
  const auto fetch = [&] {
    std::vector<std::string> request = {"status"};
    if (options.processes || !options.json) request.emplace_back("processes");
    Json status = Json::parse(ControlClient(settings.control.socket).Ask(request));
    if (status.contains("processes")) commands.AddTo(status["processes"]);
    if (!options.json) return StatusScreen(status);
    return status.dump(options.watch ? -1 : 2, ' ', true, Json::error_handler_t::replace) + '\n';
  };
  std::string text = fetch();
  const bool redraws = options.watch && !options.json && isatty(STDOUT_FILENO) != 0;
  while (true) {
    Print(std::string(redraws ? kClearScreen : "") + text);
    if (!options.watch) return;
    std::this_thread::sleep_for(kWatchPeriod);
    try {
      text = fetch();
    } catch (const DaemonGone& error) {
      if (!redraws) throw;
      text = Printable(error.what(), 1000) + '\n';
    }
  }
}

}  // namespace gputally
