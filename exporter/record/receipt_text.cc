// A receipt for people.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "model/health/problem_list.h"
#include "model/health/xid.h"
#include "model/inventory/work.h"
#include "record/receipt.h"
#include "record/table.h"

namespace gputally {
namespace {

// A share of the time or of the memory that is worth a finding.
constexpr double kNotable = 0.1;
constexpr double kMostlyIdleBelow = 0.25;
constexpr double kNearlyFull = 0.97;
// A shorter job spends most of its time on starting up.
constexpr double kLongEnoughToJudge = 60;
constexpr double kLeastSeconds = 2;  // Of unobserved time that is worth a finding.

double MemoryShareOf(const DeviceUse& use) {
  return use.total_memory > 0 ? use.peak_memory.value_or(0) / *use.total_memory : 0;
}

// The end of a sentence that begins with "GPU 2"; empty if the job made good use of it.
std::string WasteOn(const Receipt::Gpu& gpu) {
  const DeviceUse& use = gpu.use;
  const bool others_worked = use.gpu_busy - use.amounts.busy > kIdleBelow * use.observed;
  if (!use.had_process && use.amounts.busy == 0)
    return others_worked ? "was never used by this job, only by others" : "was never used";
  if (gpu.device.instance != kWholeGpu) return "";
  const double busy = gpu.busy_ratio.value_or(0);
  if (busy <= kIdleBelow && MemoryShareOf(use) >= kNotable) {
    return fmt::format("held {}{} did next to no work", SizeCell(use.peak_memory),
                       others_worked ? " for this job, which" : ", but");
  }
  if (busy >= kMostlyIdleBelow || use.present < kLongEnoughToJudge) return "";
  if (!others_worked) return fmt::format("was busy for only {} of the time", PercentCell(busy));
  return fmt::format("worked for this job {} of the time, and for others {}", PercentCell(busy),
                     PercentCell((use.gpu_busy - use.amounts.busy) / use.observed));
}

void AddFindingsOn(const Receipt::Gpu& gpu, const Receipt& receipt,
                   std::vector<std::string>& findings) {
  const auto find = [&](const std::string& what) {
    findings.push_back(fmt::format("GPU {} {}.", DeviceCell(gpu.device), what));
  };
  const DeviceUse& use = gpu.use;
  const double billed_stop = receipt.job.stopped_seconds - receipt.unbilled_seconds;
  // Nothing is known of the time in which the GPU was not read.
  const double known = gpu.device.instance == kWholeGpu ? use.observed : use.present - billed_stop;
  const bool observed = known >= (1 - kNotable) * (use.present + receipt.unbilled_seconds);

  if (const std::string waste = observed ? WasteOn(gpu) : ""; !waste.empty()) find(waste);
  for (const Event& weak : receipt.weaknesses) {
    if (weak.uuid == gpu.device.uuid && use.had_process)
      find(fmt::format("may have slowed the job, as it was {}", TerminalText(weak.text, 300)));
  }
  if (use.had_process && use.amounts.held == 0 && use.present > 0)
    find("had been given to another job, which has the held time");
  if (use.stalled > 0) {
    find(fmt::format("was stalled for {}: a kernel ran, but computed nothing and moved no data",
                     FormatAge(use.stalled)));
  }
  if (use.throttled >= std::max(1.0, kNotable * use.present))
    find(fmt::format("was slowed by {} for {}", ThrottlingCauses(use), FormatAge(use.throttled)));
  if (MemoryShareOf(use) >= kNearlyFull) find("came close to running out of memory");
  if (use.estimated > kIdleBelow * use.amounts.busy) {
    find(fmt::format("was shared, so {} of the busy time and its energy is an estimate",
                     PercentCell(use.estimated / use.amounts.busy)));
  }
  // A board in MIG mode has no busy time at all, and a stop has a finding of its own.
  if (!observed && known > 0 && use.present - known - billed_stop >= kLeastSeconds) {
    find(fmt::format("went unobserved for {}, which counts as held but not as busy",
                     FormatAge(use.present - known)));
  }
}

void AddStopFindings(const Receipt& receipt, std::vector<std::string>& findings) {
  const double unbilled = receipt.unbilled_seconds;
  const double billed = receipt.job.stopped_seconds - unbilled;
  if (billed >= kLeastSeconds) {
    findings.push_back(
        fmt::format("gputally was stopped for {} of the job. That counts as held, but its busy "
                    "time and energy are not known.",
                    FormatAge(billed)));
  }
  if (unbilled >= kLeastSeconds) {
    findings.push_back(fmt::format("gputally was stopped for {} of the job, which is not counted.",
                                   FormatAge(unbilled)));
  }
  if (receipt.unseen_seconds >= kLeastSeconds) {
    findings.push_back(fmt::format(
        "The job ended while gputally was stopped, so it may have run for up to {} more.",
        FormatAge(receipt.unseen_seconds)));
  }
}

constexpr char kNotTheJob[] = " The hardware was at fault, not the job.";

const char* BlameFor(XidCause cause, const Event& xid) {
  if (cause == XidCause::kHardware) return kNotTheJob;
  if (cause == XidCause::kNotice) return " The job did not cause that.";
  return xid.owners.size() > 1 ? " One of the programs on it was at fault, not the hardware."
                               : " The job's program was at fault, not the hardware.";
}

std::string WhatTheFaultMeans(const Event& fault) {
  const auto* term = std::ranges::find(kReasons, fault.reason, &Term<Reason>::name);
  if (term == std::end(kReasons)) return "";
  const bool is_hardware = term->key != Reason::kDrained && term->key != Reason::kCuda;
  return fmt::format(" {}{}", Explain(Fault{term->key, fault.code}), is_hardware ? kNotTheJob : "");
}

void AddEventFindings(const Receipt& receipt, std::vector<std::string>& findings) {
  const std::string day = FormatLocalTime(receipt.job.start).substr(0, 10);
  const bool one_day = FormatLocalTime(receipt.job.end).starts_with(day);
  for (const Event& event : receipt.events) {
    const std::string time = FormatLocalTime(event.time).substr(0, 16);
    const std::string at = one_day && time.starts_with(day) ? time.substr(11) : time;
    const std::string who = event.gpu ? fmt::format("GPU {}", *event.gpu) : "An NVSwitch";
    const auto tells_of_it = [&](const Event& xid) {
      return xid.kind == NameOf(EventKind::kXid) && xid.uuid == event.uuid &&
             xid.code == event.code;
    };
    std::string finding;
    if (event.kind == NameOf(EventKind::kFault)) {
      const bool is_told = std::ranges::any_of(receipt.events, tells_of_it);
      finding = fmt::format("{} became unfit at {} ({}).{}", who, at, Printable(event.reason),
                            is_told ? "" : WhatTheFaultMeans(event));
    } else if (event.kind == NameOf(EventKind::kXid)) {
      const XidMeaning meaning = MeaningOf(event.code);
      finding = fmt::format("{} had Xid {} at {}: {}.{}", who, event.code, at, meaning.description,
                            BlameFor(meaning.cause, event));
    } else {
      finding = fmt::format("{} had SXid {} at {}. That is the hardware's error, not the job's.",
                            who, event.code, at);
    }
    if (std::ranges::count(findings, finding) == 0) findings.push_back(finding);
  }
  if (const std::optional<Event>& fault = receipt.ended_by) {
    findings.push_back(fmt::format("The job was ended by a fault: GPU {} stopped answering ({}).",
                                   fault->gpu.value_or(0), Printable(fault->reason)));
  }
}

}  // namespace

std::string EnergyCell(double joules) {
  const double watt_hours = joules / 3600;
  return watt_hours < 1000 ? fmt::format("{:.1f} Wh", watt_hours)
                           : fmt::format("{:.2f} kWh", watt_hours / 1000);
}

std::string DeviceCell(const BilledDevice& device) {
  if (device.instance == kWholeGpu) return std::to_string(device.number);
  return fmt::format("{} (MIG {})", device.number, TerminalText(device.mig_profile, 32));
}

// Without the causes that had only a small part.
std::string ThrottlingCauses(const DeviceUse& use) {
  const std::pair<double, const char*> causes[] = {{use.power_capped, "its power cap"},
                                                   {use.overheated, "heat"},
                                                   {use.power_braked, "the power brake"}};
  std::vector<std::string> names;
  for (const auto& [seconds, name] : causes) {
    if (seconds >= kNotable * use.throttled) names.emplace_back(name);
  }
  return names.empty() ? "power or heat" : Join(names, " and ");
}

std::vector<std::string> FindingsOn(const Receipt::Gpu& gpu, const Receipt& receipt) {
  std::vector<std::string> findings;
  AddFindingsOn(gpu, receipt, findings);
  return findings;
}

std::vector<std::string> StopFindingsIn(const Receipt& receipt) {
  std::vector<std::string> findings;
  AddStopFindings(receipt, findings);
  return findings;
}

std::vector<std::string> EventFindingsIn(const Receipt& receipt) {
  std::vector<std::string> findings;
  AddEventFindings(receipt, findings);
  return findings;
}

std::vector<std::string> FindingsIn(const Receipt& receipt) {
  std::vector<std::string> findings;
  for (const Receipt::Gpu& gpu : receipt.gpus) AddFindingsOn(gpu, receipt, findings);
  AddStopFindings(receipt, findings);
  AddEventFindings(receipt, findings);
  return findings;
}

std::vector<std::vector<std::string>> ReceiptCells(const Receipt& receipt) {
  std::vector<std::vector<std::string>> cells = {
      {"GPU", "NAME", "HELD", "BUSY", "PEAK MEMORY", "ENERGY", "THROTTLED", "SM", "TENSOR"}};
  for (const auto& [device, use, busy, sm_active, tensor_active] : receipt.gpus) {
    cells.push_back({DeviceCell(device), TerminalText(device.name), FormatAge(use.amounts.held),
                     PercentCell(busy),
                     SizeCell(use.peak_memory) + " / " + SizeCell(use.total_memory),
                     device.instance == kWholeGpu ? EnergyCell(use.amounts.joules) : "-",
                     FormatAge(use.throttled), PercentCell(sm_active), PercentCell(tensor_active)});
  }
  return cells;
}

std::string ReceiptText(const Receipt& receipt) {
  std::vector<Row> rows;
  for (const std::vector<std::string>& cells : ReceiptCells(receipt)) {
    const Colour colour = rows.empty() ? Colour::kBold : Colour::kNone;
    Row& row = rows.emplace_back();
    for (const std::string& text : cells) row.push_back({text, colour, /*right=*/row.size() >= 2});
  }
  const JobRecord& job = receipt.job;
  const std::vector<std::string> findings = FindingsIn(receipt);
  return fmt::format("Owner  {}\nStart  {}\nEnd    {}, after {}{}\n\n{}\n{}\n",
                     OwnerCell(job.owner), FormatLocalTime(job.start), FormatLocalTime(job.end),
                     FormatAge(Seconds(job.end - job.start)),
                     job.running ? ", and still running" : "", Table(rows),
                     findings.empty() ? "Nothing stands out." : Join(findings, "\n"));
}

}  // namespace gputally
