#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/text.h"
#include "base/units.h"
#include "commands/commands.h"
#include "commands/output.h"
#include "commands/table.h"
#include "control/client.h"
#include "model/gpu_state.h"
#include "supervisor/owner_json.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr Duration kWatchPeriod = std::chrono::seconds(1);
constexpr std::string_view kClearScreen = "\x1b[H\x1b[2J";
constexpr size_t kMaxOwnersShown = 8;

std::string Text(const Json& json) { return Printable(json.get<std::string>(), 64); }
std::string Size(const Json& bytes) {
  return bytes.is_null() ? "-" : FormatSize(bytes.get<double>());
}

std::string Age(const Json& seconds) { return FormatAge(seconds.get<double>()); }

std::string WhoIs(const Json& owner) {
  const std::string who = Who(OwnerFrom(owner));
  return owner.contains("mig_instance") ? who + " mig_instance=" + owner["mig_instance"].dump()
                                        : who;
}

std::vector<std::string> Tenants(const Json& gpu) {
  std::vector<std::string> lines;
  for (const Json& owner : gpu.at("owners")) {
    const bool absent = owner.at("processes") == 0;
    lines.push_back(fmt::format("{}: {}, held {}", WhoIs(owner),
                                absent ? "no process" : Size(owner.at("memory_bytes")),
                                Age(owner.at("held_seconds"))));
    if (owner.value("idle_memory_bytes", Json()) > 0)
      lines.back() += ", idle with that memory for " + Age(owner.at("idle_seconds"));
  }
  for (const Json& lease : gpu.at("leases")) {
    const Json& memory = lease.at("memory_bytes");
    lines.push_back(fmt::format(
        "{}lease of {}{}, for {}", lease.at("exclusive") == true ? "exclusive " : "", WhoIs(lease),
        memory == 0 ? "" : ", " + Size(memory), Age(lease.at("age_seconds"))));
  }
  if (lines.size() > kMaxOwnersShown) {
    const size_t hidden = lines.size() - (kMaxOwnersShown - 1);
    lines.resize(kMaxOwnersShown);
    lines.back() = fmt::format("and {} more; see --json", hidden);
  }
  if (lines.empty()) lines.emplace_back("-");
  return lines;
}

Row Summary(const Json& gpu) {
  std::vector<std::string> reasons;
  for (const Json& reason : gpu.at("unhealthy_reasons")) reasons.push_back(Text(reason));
  const Json& load = gpu.at("recent_busy_ratio");
  const Json& idle = gpu.at("held_idle_seconds");
  Cell busy{load.is_null() ? "-" : fmt::format("{:.0f}%", load.get<double>() * 100)};
  if (gpu.value("state", Json()) == NameOf(GpuState::kStalled))
    busy = {busy.text + " stalled", Colour::kYellow};
  return {{gpu.at("gpu").dump()},
          {Text(gpu.at(gpu.at("name").get<std::string>().empty() && gpu.contains("pci_bus_id")
                           ? "pci_bus_id"
                           : "name"))},
          reasons.empty() ? Cell{"ok", Colour::kGreen} : Cell{Join(reasons, ","), Colour::kRed},
          busy,
          {Size(gpu.at("memory_used_bytes")) + " / " + Size(gpu.at("memory_total_bytes"))},
          idle.is_null() || idle < 1 ? Cell{"-"} : Cell{Age(idle), Colour::kYellow},
          {}};
}

std::string Screen(const Json& status) {
  const Json& driver = status.at("driver");
  const bool up = !driver.at("version").is_null();
  const auto detail = driver.at("detail").get<std::string>();
  std::string text = "Driver " + Text(driver.at(up ? "version" : "status"));
  if (!up && !detail.empty()) text += ": " + Printable(detail);
  if (const int waiting = status.at("waiting_jobs").get<int>(); waiting > 0) {
    text += fmt::format(", {} job{} waiting", waiting, waiting == 1 ? "" : "s");
  }
  if (status.at("gpus").empty()) return text + "\nNo GPUs.\n";

  std::vector<Row> rows(1);
  for (const char* title : {"GPU", "NAME", "HEALTH", "BUSY 1m", "MEMORY", "HELD IDLE", "OWNERS"}) {
    rows.front().push_back({title, Colour::kBold});
  }
  for (const Json& gpu : status.at("gpus")) {
    Row row = Summary(gpu);
    for (std::string& line : Tenants(gpu)) {
      row.back().text = std::move(line);
      rows.push_back(std::exchange(row, Row(rows.front().size())));
    }
  }
  return text + "\n" + Table(rows);
}

}  // namespace

void PrintStatus(const Settings& settings, bool json, bool watch) {
  const auto fetch = [&] {
    const Json status = Json::parse(ControlClient(settings.control.socket).Ask({"status"}));
    return json ? status.dump(watch ? -1 : 2, ' ', true) + '\n' : Screen(status);
  };
  std::string text = fetch();
  const bool redraws = watch && !json && isatty(STDOUT_FILENO) != 0;
  while (true) {
    Print(std::string(redraws ? kClearScreen : "") + text);
    if (!watch) return;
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
