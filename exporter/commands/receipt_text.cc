#include "commands/receipt_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "commands/table.h"
#include "control/event_json.h"
#include "model/devices/work.h"
#include "store/owner_json.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

// A share of the time or of the memory that is worth a finding.
constexpr double kNotable = 0.1;
constexpr double kMostlyIdleBelow = 0.25;
constexpr double kNearlyFull = 0.97;
// A shorter job is mostly its own start.
constexpr double kLongEnoughToJudge = 60;

std::string Percent(const Json& ratio) {
  return ratio.is_null() ? "-" : fmt::format("{:.0f}%", ratio.get<double>() * 100);
}

std::string Size(const Json& bytes) { return bytes.is_null() ? "-" : FormatSize(bytes); }

std::string Energy(const Json& joules) {
  if (joules.is_null()) return "-";
  const double watt_hours = joules.get<double>() / 3600;
  return watt_hours < 1000 ? fmt::format("{:.1f} Wh", watt_hours)
                           : fmt::format("{:.2f} kWh", watt_hours / 1000);
}

WallTime TimeOf(const Json& receipt, const char* key) { return FromUnixSeconds(receipt.at(key)); }

// "2", or "2 (MIG 1g.10gb)".
std::string NumberOf(const Json& gpu) {
  const Json& profile = gpu.at("mig_profile");
  if (profile.is_null()) return gpu.at("gpu").dump();
  return fmt::format("{} (MIG {})", gpu.at("gpu").dump(),
                     Printable(profile.get<std::string>(), 32));
}

void AddFindingsOn(const Json& gpu, double stopped, std::vector<std::string>& findings) {
  const auto find = [&](const std::string& what) {
    findings.push_back(fmt::format("GPU {} {}.", NumberOf(gpu), what));
  };
  const auto number = [&](const char* key) {
    return gpu.at(key).is_null() ? 0.0 : gpu.at(key).get<double>();
  };
  const double present = number("present_seconds");
  const bool is_whole = gpu.at("mig_profile").is_null();
  // Nothing is known of the time in which the GPU was not read.
  const double known = is_whole ? number("observed_seconds") : present;
  const bool observed = known >= (1 - kNotable) * (present + stopped);
  const double busy = number("busy_ratio");
  const double total = number("memory_total_bytes");
  const double memory = total > 0 ? number("peak_memory_bytes") / total : 0;

  if (gpu.at("had_process") == false && number("busy_seconds") == 0 && observed) {
    find("was never used");
  } else if (is_whole && observed && busy <= kIdleBelow && memory >= kNotable) {
    find(fmt::format("held {}, but did next to no work", Size(gpu.at("peak_memory_bytes"))));
  } else if (is_whole && observed && busy < kMostlyIdleBelow && present >= kLongEnoughToJudge) {
    find(fmt::format("was busy for only {} of the time", Percent(busy)));
  }
  if (number("stalled_seconds") > 0) {
    find(fmt::format("was stalled for {}: a kernel ran, but computed nothing and moved no data",
                     FormatAge(number("stalled_seconds"))));
  }
  if (number("throttled_seconds") >= std::max(1.0, kNotable * present))
    find("was slowed by power or heat for " + FormatAge(number("throttled_seconds")));
  if (memory >= kNearlyFull) find("came close to running out of memory");
  if (number("estimated_busy_seconds") > kIdleBelow * number("busy_seconds")) {
    find(fmt::format("was shared, so {} of the busy time and its energy is an estimate",
                     Percent(number("estimated_busy_seconds") / number("busy_seconds"))));
  }
  // A board in MIG mode has no busy time at all.
  if (!observed && known > 0 && present - known >= 2) {
    find(fmt::format("went unobserved for {}, which counts as held but not as busy",
                     FormatAge(present - known)));
  }
}

void AddEventFindings(const Json& receipt, std::vector<std::string>& findings) {
  const std::string day = FormatLocalTime(TimeOf(receipt, "start_timestamp_seconds")).substr(0, 10);
  const bool one_day = FormatLocalTime(TimeOf(receipt, "end_timestamp_seconds")).starts_with(day);
  for (const Event& event : EventsFromJson(receipt.at("events").dump())) {
    const std::string time = FormatLocalTime(event.time).substr(0, 16);
    const std::string at = one_day && time.starts_with(day) ? time.substr(11) : time;
    const std::string who = event.gpu ? fmt::format("GPU {}", *event.gpu) : "An NVSwitch";
    const std::string finding =
        event.kind == NameOf(EventKind::kFault)
            ? fmt::format("{} became unfit at {} ({}).", who, at, Printable(event.reason))
            : fmt::format("{} had {} {} at {}.", who,
                          event.kind == NameOf(EventKind::kXid) ? "Xid" : "SXid", event.code, at);
    if (std::ranges::count(findings, finding) == 0) findings.push_back(finding);
  }
}

std::vector<std::string> CellsOf(const Json& gpu) {
  return {NumberOf(gpu),
          Printable(gpu.at("name").get<std::string>(), 64),
          FormatAge(gpu.at("held_seconds")),
          Percent(gpu.at("busy_ratio")),
          Size(gpu.at("peak_memory_bytes")) + " / " + Size(gpu.at("memory_total_bytes")),
          Energy(gpu.at("energy_joules")),
          FormatAge(gpu.at("throttled_seconds")),
          Percent(gpu.at("sm_active_ratio")),
          Percent(gpu.at("tensor_active_ratio"))};
}

}  // namespace

std::vector<std::string> FindingsIn(const Json& receipt) {
  std::vector<std::string> findings;
  const double stopped = receipt.at("stopped_seconds");
  for (const Json& gpu : receipt.at("gpus")) AddFindingsOn(gpu, stopped, findings);
  if (stopped >= 2) {
    findings.push_back(fmt::format("gputally was stopped for {} of the job, which is not counted.",
                                   FormatAge(stopped)));
  }
  AddEventFindings(receipt, findings);
  return findings;
}

std::vector<std::vector<std::string>> ReceiptCells(const Json& receipt) {
  std::vector<std::vector<std::string>> cells = {
      {"GPU", "NAME", "HELD", "BUSY", "PEAK MEMORY", "ENERGY", "THROTTLED", "SM", "TENSOR"}};
  for (const Json& gpu : receipt.at("gpus")) cells.push_back(CellsOf(gpu));
  return cells;
}

std::string ReceiptText(const Json& receipt) {
  std::vector<Row> rows;
  for (const std::vector<std::string>& cells : ReceiptCells(receipt)) {
    const Colour colour = rows.empty() ? Colour::kBold : Colour::kNone;
    Row& row = rows.emplace_back();
    for (const std::string& text : cells) row.push_back({text, colour, /*right=*/row.size() >= 2});
  }
  const WallTime start = TimeOf(receipt, "start_timestamp_seconds");
  const WallTime end = TimeOf(receipt, "end_timestamp_seconds");
  const std::vector<std::string> findings = FindingsIn(receipt);
  return fmt::format("Owner  {}\nStart  {}\nEnd    {}, after {}{}\n\n{}\n{}\n",
                     Who(OwnerFrom(receipt.at("owner"))), FormatLocalTime(start),
                     FormatLocalTime(end), FormatAge(Seconds(end - start)),
                     receipt.at("running") == true ? ", and still running" : "", Table(rows),
                     findings.empty() ? "Nothing stands out." : Join(findings, "\n"));
}

}  // namespace gputally
