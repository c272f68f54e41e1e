#include "commands/status_screen.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/table.h"
#include "model/standing.h"
#include "store/owner_json.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

std::string Text(const Json& json, size_t max_bytes = 64) {
  return Printable(json.get<std::string>(), max_bytes);
}
std::string Size(const Json& bytes) { return bytes.is_null() ? "-" : FormatSize(bytes); }
std::string Age(const Json& seconds) { return seconds.is_null() ? "-" : FormatAge(seconds); }
std::string Numbers(const std::vector<int>& gpus) { return fmt::to_string(fmt::join(gpus, ", ")); }

std::vector<Row> Headed(std::initializer_list<const char*> titles) {
  std::vector<Row> rows(1);
  for (const char* title : titles) rows.front().push_back({title, Colour::kBold});
  return rows;
}

std::string Section(const std::vector<Row>& rows) {
  return rows.size() > 1 ? '\n' + Table(rows) : "";
}

// A later daemon may have one that this command does not know.
Standing StandingIn(const Json& gpu) {
  const auto* term =
      std::ranges::find(kStandings, gpu.at("standing").get<std::string>(), &Term<Standing>::name);
  return term == std::end(kStandings) ? Standing::kUnknown : term->key;
}

std::string WhoIs(const Json& owner) {
  const std::string who = Who(OwnerFrom(owner));
  return owner.contains("mig_instance") ? who + " mig_instance=" + owner["mig_instance"].dump()
                                        : who;
}

std::vector<std::string> Tenants(const Json& gpu) {
  std::vector<std::string> lines;
  for (const Json& owner : gpu.at("owners")) {
    const bool absent = owner.at("processes") == 0;
    lines.push_back(fmt::format("{}: {}, here for {}", WhoIs(owner),
                                absent ? "no process" : Size(owner.at("memory_bytes")),
                                Age(owner.at("present_seconds"))));
    if (owner.at("idle_memory_bytes") > 0)
      lines.back() += ", idle with that memory for " + Age(owner.at("idle_seconds"));
  }
  for (const Json& lease : gpu.at("leases")) {
    const Json& memory = lease.at("memory_bytes");
    lines.push_back(fmt::format(
        "{}lease of {}{}, for {}", lease.at("exclusive") == true ? "exclusive " : "", WhoIs(lease),
        memory == 0 ? "" : ", " + Size(memory), Age(lease.at("age_seconds"))));
  }
  if (lines.empty()) lines.emplace_back("-");
  return lines;
}

Cell Health(const Json& gpu) {
  std::vector<std::string> reasons;
  for (const Json& reason : gpu.at("unhealthy_reasons")) reasons.push_back(Text(reason));
  if (IsSick(StandingIn(gpu))) return {Join(reasons, ","), Colour::kRed};
  return reasons.empty() ? Cell{"ok", Colour::kGreen} : Cell{"-"};
}

Cell State(const Json& gpu) {
  const Standing standing = StandingIn(gpu);
  std::string text(NameOf(standing));
  std::ranges::replace(text, '_', ' ');
  if (standing == Standing::kHeldIdle)
    return {fmt::format("{} {}", text, Age(gpu.at("held_idle_seconds"))), Colour::kYellow};
  if (standing == Standing::kStalled) return {text, Colour::kYellow};
  if (standing == Standing::kFree) return {text, Colour::kGreen};
  return {text, IsSick(standing) ? Colour::kRed : Colour::kNone};
}

std::string Gpus(const Json& status) {
  std::vector<Row> rows = Headed({"GPU", "NAME", "HEALTH", "BUSY 1m", "MEMORY", "STATE", "OWNERS"});
  std::vector<int> free;
  for (const Json& gpu : status.at("gpus")) {
    if (StandingIn(gpu) == Standing::kFree) free.push_back(gpu.at("gpu"));
    const Json& load = gpu.at("recent_busy_ratio");
    Row row = {{gpu.at("gpu").dump()},
               {Text(gpu.at(Text(gpu.at("name")).empty() ? "pci_bus_id" : "name"))},
               Health(gpu),
               {load.is_null() ? "-" : fmt::format("{:.0f}%", load.get<double>() * 100)},
               {Size(gpu.at("memory_used_bytes")) + " / " + Size(gpu.at("memory_total_bytes"))},
               State(gpu),
               {}};
    for (std::string& line : Tenants(gpu)) {
      row.back().text = std::move(line);
      rows.push_back(std::exchange(row, Row(rows.front().size())));
    }
  }
  if (status.at("driver").at("version").is_null()) return Table(rows);
  return Table(rows) + (free.empty() ? "No GPU is free.\n" : "Free: GPU " + Numbers(free) + '\n');
}

std::string Troubles(const Json& status) {
  std::string text;
  for (const Json& gpu : status.at("gpus")) {
    for (const Json& trouble : gpu.at("troubles")) {
      text += fmt::format("\nGPU {}: {} since {}. {}\n  {}\n", gpu.at("gpu").dump(),
                          Text(trouble.at("title")),
                          FormatLocalTime(FromUnixSeconds(trouble.at("since_timestamp_seconds"))),
                          Text(trouble.at("explanation"), 1000), Text(trouble.at("remedy"), 1000));
      std::vector<std::string> owners;
      for (const Json& owner : trouble.at("owners")) owners.push_back(WhoIs(owner));
      if (!owners.empty()) text += fmt::format("  On it then: {}\n", Join(owners, ", "));
    }
  }
  return text;
}

std::string Queue(const Json& status) {
  std::vector<Row> rows = Headed({"WAITING", "WHO", "POOL", "WANTS", "KEEPS FROM LATER JOBS"});
  for (const Json& waiter : status.at("queue")) {
    const Json& memory = waiter.at("memory_bytes");
    const std::vector<int> kept = waiter.at("kept_gpus");
    rows.push_back(
        {{Age(waiter.at("waiting_seconds"))},
         {WhoIs(waiter.at("owner"))},
         {Text(waiter.at("pool"))},
         {fmt::format("{} GPU{}{}{}", waiter.at("gpus").dump(), waiter.at("gpus") == 1 ? "" : "s",
                      waiter.at("exclusive") == true ? ", exclusive" : "",
                      memory == 0 ? "" : ", " + Size(memory))},
         {kept.empty() ? "-" : "GPU " + Numbers(kept)}});
  }
  return Section(rows);
}

std::string Processes(const Json& status) {
  std::vector<Row> rows = Headed({"GPU", "PID", "USER", "MEMORY", "AGE", "COMMAND"});
  for (const Json& process : status.at("processes")) {
    const Json& command = process.at("command");
    rows.push_back({{process.at("gpu").dump()},
                    {process.at("pid").dump()},
                    {Printable(process.at("owner").value("user", "-"), 64)},
                    {Size(process.at("memory_bytes"))},
                    {Age(process.at("age_seconds"))},
                    {command.is_null() ? "-" : Text(command, 100)}});
  }
  return Section(rows);
}

std::string Pools(const Json& status) {
  std::vector<Row> rows = Headed({"POOL", "DEVICE", "BUSY", "PICKS", "BACKLOG"});
  for (const Json& pool : status.at("pools")) {
    const std::string name = Text(pool.at("name"));
    if (pool.at("devices").empty()) rows.push_back({{name}, {"none"}, {"-"}, {"-"}, {"-"}});
    for (const Json& device : pool.at("devices")) {
      const Json& gpu = device.at("gpu");
      rows.push_back(
          {{name},
           {fmt::format("{}{}", gpu.is_null() ? Text(device.at("device")) : "GPU " + gpu.dump(),
                        device.at("up") == true ? "" : " (skipped)")},
           {FormatSpan(device.at("busy_seconds"))},
           {device.at("picks").dump()},
           {FormatSpan(device.at("backlog_seconds"))}});
    }
  }
  return Section(rows);
}

std::string Heading(const Json& status) {
  const Json& driver = status.at("driver");
  const bool up = !driver.at("version").is_null();
  if (!up && status.at("gpus").empty() && status.at("pci_gpus") == 0)
    return "There is no NVIDIA GPU on the PCI bus.\n";
  std::string text = "Driver " + Text(driver.at(up ? "version" : "status"));
  if (const std::string detail = Text(driver.at("detail"), 200); !up && !detail.empty())
    text += ": " + detail;
  if (const int waiting = status.at("waiting_jobs"); waiting > 0) {
    text += fmt::format(", {} job{} waiting", waiting, waiting == 1 ? "" : "s");
  }
  const auto* term =
      std::ranges::find(kDriverStatuses, Text(driver.at("status")), &Term<DriverStatus>::name);
  if (driver.at("failed") == true && term != std::end(kDriverStatuses))
    text += fmt::format("\n{} {}", term->meaning, term->remedy);
  return text + '\n';
}

std::string HostMemoryLine(const Json& memory) {
  const Json& why = memory.at("usable_unknown_because");
  return fmt::format("\nHost memory: {} of {} available; {}\n", Size(memory.at("available_bytes")),
                     Size(memory.at("physical_bytes")),
                     why.is_null() ? "budget " + Size(memory.at("usable_bytes"))
                                   : "the budget is not known: " + Text(why, 500));
}

}  // namespace

std::string StatusScreen(const Json& status) {
  return Heading(status) + (status.at("gpus").empty() ? "No GPUs.\n" : Gpus(status)) +
         Troubles(status) + Queue(status) + Processes(status) + Pools(status) +
         HostMemoryLine(status.at("host_memory"));
}

}  // namespace gputally
