// gputally status.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <future>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>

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
void AddCommands(Json& processes, const std::string& procfs, Workers& readers) {
  std::vector<std::future<Json>> commands(processes.size());
  for (size_t i = 0; i < processes.size(); ++i) {
    Json& process = processes[i];
    const Json start = process.at("start_ticks");
    process.erase("start_ticks");
    process["age_seconds"] = start.is_null() ? Json() : Json(AgeOf(start));
    if (start.is_null()) continue;
    const auto command = std::make_shared<std::promise<Json>>();
    const std::string directory = fmt::format("{}/{}", procfs, process.at("pid").get<int>());
    std::future<Json> future = command->get_future();
    if (readers.Run(
            [command, directory, start] { command->set_value(CommandOf(directory, start)); }))
      commands[i] = std::move(future);
  }
  const Time deadline = Clock::now() + kPatienceWithCommands;
  for (size_t i = 0; i < processes.size(); ++i) {
    const bool read =
        commands[i].valid() && commands[i].wait_until(deadline) == std::future_status::ready;
    processes[i]["command"] = read ? commands[i].get() : Json();
  }
}

}  // namespace

void PrintStatus(const Settings& settings, const StatusOptions& options) {
  Workers readers(16, 65'536);
  const auto fetch = [&] {
    std::vector<std::string> request = {"status"};
    if (options.processes || !options.json) request.emplace_back("processes");
    Json status = Json::parse(ControlClient(settings.control.socket).Ask(request));
    if (status.contains("processes"))
      AddCommands(status["processes"], settings.path.procfs, readers);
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
