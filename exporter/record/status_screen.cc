// What `gputally status` prints.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "model/assessment.h"
#include "record/status.h"
#include "record/table.h"

namespace gputally {
namespace {

std::string AgeCell(std::optional<double> seconds) { return seconds ? FormatAge(*seconds) : "-"; }
std::string Numbers(const std::vector<int>& gpus) { return fmt::to_string(fmt::join(gpus, ", ")); }
std::string AndSize(uint64_t bytes) {
  return bytes == 0 ? "" : ", " + FormatSize(static_cast<double>(bytes));
}

std::string Section(const std::vector<Row>& rows) {
  return rows.size() > 1 ? '\n' + Table(rows) : "";
}

// A later daemon may have one that this command does not know.
DisplayState DisplayStateIn(const Status::Gpu& gpu) {
  const auto* term = std::ranges::find(kDisplayStates, gpu.standing, &Term<DisplayState>::name);
  return term == std::end(kDisplayStates) ? DisplayState::kUnknown : term->key;
}

std::vector<std::string> TenantLines(const Status::Gpu& gpu) {
  std::vector<std::string> lines;
  for (const Status::Tenant& tenant : gpu.owners) {
    lines.push_back(fmt::format(
        "{}{}: {}, here for {}", OwnerCell(tenant.owner),
        tenant.mig_instance == kWholeGpu ? ""
                                         : fmt::format(" mig_instance={}", tenant.mig_instance),
        tenant.processes == 0 ? "no process" : SizeCell(tenant.memory_bytes),
        AgeCell(tenant.present_seconds)));
    if (tenant.idle_memory_bytes > 0)
      lines.back() += ", idle with that memory for " + AgeCell(tenant.idle_seconds);
  }
  for (const Status::Lease& lease : gpu.leases) {
    lines.push_back(fmt::format("{}lease of {}{}, for {}", lease.exclusive ? "exclusive " : "",
                                OwnerCell(lease.owner), AndSize(lease.memory_bytes),
                                FormatAge(lease.age_seconds)));
  }
  if (gpu.unexplained_memory_bytes)
    lines.push_back(SizeCell(gpu.unexplained_memory_bytes) +
                    " in use, by no process that can be seen");
  if (lines.empty()) lines.emplace_back("-");
  return lines;
}

Cell HealthCell(const Status::Gpu& gpu, bool in_doubt) {
  if (IsSick(DisplayStateIn(gpu)))
    return {Printable(Join(gpu.unhealthy_reasons, ","), 1000), Colour::kRed};
  if (in_doubt) return {"unknown", Colour::kYellow};
  if (!gpu.weaknesses.empty()) return {"weak", Colour::kYellow};
  return gpu.unhealthy_reasons.empty() ? Cell{"ok", Colour::kGreen} : Cell{"-"};
}

Cell StateCell(const Status::Gpu& gpu) {
  const DisplayState state = DisplayStateIn(gpu);
  std::string text(NameOf(state));
  std::ranges::replace(text, '_', ' ');
  if (state == DisplayState::kHeldIdle)
    return {text + ' ' + AgeCell(gpu.held_idle_seconds), Colour::kYellow};
  if (state == DisplayState::kStalled) return {text, Colour::kYellow};
  if (state == DisplayState::kFree) return {text, Colour::kGreen};
  return {text, IsSick(state) ? Colour::kRed : Colour::kNone};
}

std::string PowerCell(const Status::Gpu& gpu) {
  if (!gpu.power_watts) return "-";
  return fmt::format("{:.0f}{}W", *gpu.power_watts,
                     gpu.power_limit_watts ? fmt::format("/{:.0f}", *gpu.power_limit_watts) : "");
}

std::string SlowedLines(const Status& status) {
  std::string text;
  for (const Status::Gpu& gpu : status.gpus) {
    if (gpu.slowed_by.empty()) continue;
    text += fmt::format(
        "GPU {} is slowed by {}{}.\n", gpu.gpu, TerminalText(Join(gpu.slowed_by, " and ")),
        gpu.sm_clock_hertz ? fmt::format(", to {:.0f} MHz", *gpu.sm_clock_hertz / 1e6) : "");
  }
  return text;
}

std::string NoGpusLine(const Status& status) {
  if (status.pci_gpus.value_or(0) == 0) return "No GPUs.\n";
  return fmt::format("The PCI bus has {} NVIDIA GPU{}, which cannot be read without the driver.\n",
                     *status.pci_gpus, status.pci_gpus == 1 ? "" : "s");
}

std::string GpuTable(const Status& status) {
  std::vector<Row> rows = {
      TitleRow({"GPU", "NAME", "HEALTH", "BUSY 1m", "MEMORY", "TEMP", "POWER", "STATE", "OWNERS"})};
  std::vector<int> free;
  for (const Status::Gpu& gpu : status.gpus) {
    if (DisplayStateIn(gpu) == DisplayState::kFree) free.push_back(gpu.gpu);
    Row row = {{std::to_string(gpu.gpu)},
               {TerminalText(gpu.name.empty() ? gpu.pci_bus_id : gpu.name)},
               HealthCell(gpu, status.record_doubt.has_value()),
               {PercentCell(gpu.recent_busy_ratio)},
               {SizeCell(gpu.memory_used_bytes) + " / " + SizeCell(gpu.memory_total_bytes)},
               {gpu.temperature_celsius ? fmt::format("{:.0f}C", *gpu.temperature_celsius) : "-"},
               {PowerCell(gpu)},
               StateCell(gpu),
               {}};
    for (std::string& line : TenantLines(gpu)) {
      row.back().text = std::move(line);
      rows.push_back(std::exchange(row, Row(rows.front().size())));
    }
  }
  if (!status.driver.version) return Table(rows);
  const bool is_unknown = std::ranges::any_of(status.gpus, [](const Status::Gpu& gpu) {
    return DisplayStateIn(gpu) == DisplayState::kUnknown;
  });
  const char* none = is_unknown ? "Which GPUs are free is not known.\n" : "No GPU is free.\n";
  return Table(rows) + (free.empty() ? none : "Free: GPU " + Numbers(free) + '\n') +
         SlowedLines(status);
}

std::string TroubleLines(const Status& status) {
  std::string text;
  for (const Status::Gpu& gpu : status.gpus) {
    for (const Status::Trouble& trouble : gpu.troubles) {
      text +=
          fmt::format("\nGPU {}: {} since {}. {}\n  {}\n", gpu.gpu, TerminalText(trouble.title),
                      FormatLocalTime(trouble.since_timestamp_seconds),
                      TerminalText(trouble.explanation, 1000), TerminalText(trouble.remedy, 1000));
      std::vector<std::string> owners;
      owners.reserve(trouble.owners.size());
      for (const Owner& owner : trouble.owners) owners.push_back(OwnerCell(owner));
      if (!owners.empty()) text += fmt::format("  On it then: {}\n", Join(owners, ", "));
    }
    for (const Status::Weakness& weakness : gpu.weaknesses) {
      text += fmt::format("\nGPU {}: weak since {}. {}\n  {}\n", gpu.gpu,
                          FormatLocalTime(weakness.since_timestamp_seconds),
                          TerminalText(weakness.explanation, 1000),
                          TerminalText(weakness.remedy, 1000));
    }
  }
  return text;
}

// A line for each result, with the GPUs that had it in the same minute.
std::string TestLines(const Status& status) {
  std::map<std::string, std::vector<int>> gpus;
  for (const Status::Gpu& gpu : status.gpus) {
    if (gpu.last_test) gpus[TestSummary(*gpu.last_test)].push_back(gpu.gpu);
  }
  std::string text = gpus.empty() ? "" : "\n";
  for (const auto& [summary, numbers] : gpus)
    text += fmt::format("Last test of GPU {}: {}\n", Numbers(numbers), summary);
  return text;
}

std::string QueueTable(const Status& status) {
  std::vector<Row> rows = {TitleRow({"WAITING", "WHO", "POOL", "WANTS", "KEEPS FROM LATER JOBS"})};
  for (const Status::Waiter& waiter : status.queue) {
    rows.push_back(
        {{FormatAge(waiter.waiting_seconds)},
         {OwnerCell(waiter.owner)},
         {TerminalText(waiter.pool)},
         {fmt::format("{} GPU{}{}{}", waiter.gpus, waiter.gpus == 1 ? "" : "s",
                      waiter.exclusive ? ", exclusive" : "", AndSize(waiter.memory_bytes))},
         {waiter.kept_gpus.empty() ? "-" : "GPU " + Numbers(waiter.kept_gpus)}});
  }
  return Section(rows);
}

std::string ProcessTable(const std::vector<Status::Process>& processes) {
  std::vector<Row> rows = {TitleRow({"GPU", "PID", "USER", "MEMORY", "AGE", "COMMAND"})};
  for (const Status::Process& process : processes) {
    rows.push_back({{std::to_string(process.gpu)},
                    {std::to_string(process.pid)},
                    {process.owner.user.empty() ? "-" : TerminalText(process.owner.user)},
                    {SizeCell(process.memory_bytes)},
                    {AgeCell(process.age_seconds)},
                    {Printable(process.command.value_or("-"), 100)}});
  }
  return Section(rows);
}

std::string PoolTable(const Status& status) {
  std::vector<Row> rows = {TitleRow({"POOL", "DEVICE", "BUSY", "PICKS", "BACKLOG"})};
  for (const Status::Pool& pool : status.pools) {
    const auto is_used = [](const Status::PoolDevice& device) {
      return device.picks > 0 || device.busy_seconds > 0;
    };
    if (pool.name == kDefaultPool && std::ranges::none_of(pool.devices, is_used)) continue;
    const std::string name = TerminalText(pool.name);
    if (pool.devices.empty()) rows.push_back({{name}, {"none"}, {"-"}, {"-"}, {"-"}});
    for (const Status::PoolDevice& device : pool.devices) {
      rows.push_back(
          {{name},
           {(device.gpu ? fmt::format("GPU {}", *device.gpu) : TerminalText(device.device)) +
            (device.up ? "" : " (skipped)")},
           {FormatSpan(device.busy_seconds)},
           {std::to_string(device.picks)},
           {FormatSpan(device.backlog_seconds)}});
    }
  }
  return Section(rows);
}

std::string Heading(const Status& status) {
  const Status::Driver& driver = status.driver;
  if (status.no_gpus_because)
    return "No GPU can be read: " + TerminalText(*status.no_gpus_because, 1000) + ".\n";
  if (!driver.version && status.gpus.empty() && status.pci_gpus == 0)
    return "There is no NVIDIA GPU on the PCI bus.\n";
  std::string text = "Driver " + TerminalText(driver.version.value_or(driver.status));
  if (!driver.version && !driver.detail.empty()) text += ": " + TerminalText(driver.detail, 200);
  if (const size_t waiting = status.waiting_jobs; waiting > 0)
    text += fmt::format(", {} job{} waiting", waiting, waiting == 1 ? "" : "s");
  const auto* term = std::ranges::find(kDriverStatuses, driver.status, &Term<DriverStatus>::name);
  if (driver.failed && term != std::end(kDriverStatuses))
    text += fmt::format("\n{} {}", term->meaning, term->remedy);
  return text + '\n';
}

std::string DoubtLine(const Status& status) {
  if (!status.record_doubt) return "";
  return "\nThe verdict is in doubt: " + TerminalText(status.record_doubt->explanation, 1000) +
         '\n';
}

std::string HostMemoryLine(const Status::Memory& memory) {
  return fmt::format("\nHost memory: {} of {} available; {}\n", SizeCell(memory.available_bytes),
                     SizeCell(memory.physical_bytes),
                     memory.usable_bytes
                         ? "budget " + SizeCell(memory.usable_bytes)
                         : "the budget is not known: " +
                               TerminalText(memory.usable_unknown_because.value_or(""), 500));
}

}  // namespace

std::string StatusScreen(const Status& status) {
  return Heading(status) + (status.gpus.empty() ? NoGpusLine(status) : GpuTable(status)) +
         (status.only_own ? "Other users are not shown, since owners.visibility is own.\n" : "") +
         DoubtLine(status) + TroubleLines(status) + TestLines(status) + QueueTable(status) +
         (status.processes ? ProcessTable(*status.processes) : "") + PoolTable(status) +
         HostMemoryLine(status.host_memory);
}

}  // namespace gputally
