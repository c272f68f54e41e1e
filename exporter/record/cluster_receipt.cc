#include "record/cluster_receipt.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "model/accounting/job.h"
#include "record/event.h"
#include "record/table.h"

namespace gputally {
namespace {

constexpr Duration kLongestWaitBetweenRuns = std::chrono::days(7);
// A longer receipt shows only this many of its nodes, of its GPUs and of its findings.
constexpr size_t kMaxRows = 16;
// A GPU is odd if its busy share is this far from the job's.
constexpr double kOddBusyShare = 0.2;

struct GpuSums {
  int gpus = 0;
  DeviceUse use;

  void Add(const Receipt& receipt) {
    for (const Receipt::Gpu& gpu : receipt.gpus) use += gpu.use;
    gpus += static_cast<int>(receipt.gpus.size());
  }
  std::optional<double> BusyShare() const {
    return use.observed > 0 ? std::optional(std::min(1.0, use.amounts.busy / use.observed))
                            : std::nullopt;
  }
};

JobRecord WholeJob(const FromNodes<Receipt>& parts) {
  JobRecord whole = parts.front().value.job;
  for (const auto& [node, receipt] : parts) {
    whole.owner = Overlay(receipt.job.owner, whole.owner);
    whole.start = std::min(whole.start, receipt.job.start);
    whole.end = std::max(whole.end, receipt.job.end);
    whole.running |= receipt.job.running;
    whole.stopped_seconds = std::max(whole.stopped_seconds, receipt.job.stopped_seconds);
  }
  return whole;
}

std::string Counted(size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// How much it stands out; 0 if it does not.
double OddnessOf(const Receipt::Gpu& gpu, const Receipt& receipt, double usual_busy) {
  const double distance = std::abs(gpu.busy_ratio.value_or(usual_busy) - usual_busy);
  const bool was_struck = std::ranges::count(receipt.events, gpu.device.uuid, &Event::uuid) > 0 ||
                          std::ranges::count(receipt.weaknesses, gpu.device.uuid, &Event::uuid) > 0;
  const bool was_hindered = gpu.use.stalled > 0 || gpu.use.throttled > 0.1 * gpu.use.present;
  return (was_struck ? 2 : 0) + (was_hindered ? 1 : 0) + (distance >= kOddBusyShare ? distance : 0);
}

Row RowOfCells(const std::string& node, const std::vector<std::string>& cells, Colour colour) {
  Row row = {{node, colour}};
  for (const std::string& text : cells) row.push_back({text, colour, /*right=*/row.size() >= 3});
  return row;
}

Row RowOfSums(const std::string& node, const GpuSums& sums) {
  const DeviceUse& use = sums.use;
  return RowOfCells(
      node,
      {"all", Counted(sums.gpus, "GPU"), FormatAge(use.amounts.held), PercentCell(sums.BusyShare()),
       "", EnergyCell(use.amounts.joules), FormatAge(use.throttled), "", ""},
      Colour::kBold);
}

std::string PartsTable(const FromNodes<Receipt>& parts, const GpuSums& total) {
  std::vector<std::pair<double, const Receipt::Gpu*>> ranked;
  for (const auto& [node, receipt] : parts) {
    for (const Receipt::Gpu& gpu : receipt.gpus)
      ranked.emplace_back(-OddnessOf(gpu, receipt, total.BusyShare().value_or(0)), &gpu);
  }
  const bool is_long = ranked.size() > kMaxRows;
  std::ranges::sort(ranked);
  std::set<const Receipt::Gpu*> shown;
  for (const auto& [oddness, gpu] : ranked) {
    if (shown.size() < kMaxRows && (!is_long || oddness < 0)) shown.insert(gpu);
  }

  std::vector<Row> rows = {RowOfCells("NODE", ReceiptCells({}).front(), Colour::kBold)};
  for (const auto& [node, receipt] : parts) {
    const std::vector<std::vector<std::string>> cells = ReceiptCells(receipt);
    const size_t before = rows.size();
    for (size_t i = 0; i < receipt.gpus.size(); ++i) {
      if (shown.contains(&receipt.gpus[i]))
        rows.push_back(RowOfCells(node, cells[i + 1], Colour::kNone));
    }
    GpuSums sums;
    sums.Add(receipt);
    const bool adds_nothing = parts.size() == 1 || (sums.gpus == 1 && rows.size() > before);
    if (!adds_nothing && (parts.size() <= kMaxRows || rows.size() > before))
      rows.push_back(RowOfSums(node, sums));
  }
  if (total.gpus > 1) rows.push_back(RowOfSums("total", total));
  return Table(rows) +
         (is_long ? "Only the GPUs that stand out have a row. --json has all.\n" : "");
}

}  // namespace

FromNodes<Receipt> PartsOfLatestJob(FromNodes<Receipt> parts) {
  if (parts.empty()) return parts;
  const auto end_of = [](const FromNode<Receipt>& part) { return part.value.job.end; };
  const JobRecord latest = std::ranges::max_element(parts, {}, end_of)->value.job;
  std::set<std::pair<std::string, WallTime>> seen;
  std::erase_if(parts, [&](const FromNode<Receipt>& part) {
    const JobRecord& job = part.value.job;
    const bool is_same_user =
        job.owner.user == latest.owner.user || !job.owner.has_user() || !latest.owner.has_user();
    const bool is_same_job = latest.owner.slurm_job.empty()
                                 ? job.end == latest.end
                                 : is_same_user && latest.start - job.end < kLongestWaitBetweenRuns;
    // A copy of a store has the same receipt.
    return !is_same_job || part.value.gpus.empty() ||
           !seen.emplace(part.value.gpus.front().device.uuid, job.start).second;
  });
  return parts;
}

std::string ClusterReceiptText(const FromNodes<Receipt>& parts) {
  const JobRecord job = WholeJob(parts);
  GpuSums total;
  for (const auto& [node, receipt] : parts) total.Add(receipt);
  std::vector<std::string> payers;
  for (const std::string* name : {&job.owner.user, &job.owner.account, &job.owner.k8s_namespace}) {
    if (!name->empty()) payers.push_back(TerminalText(*name));
  }
  std::vector<std::string> findings = ClusterFindings(parts);
  if (findings.empty()) findings = {"Nothing stands out."};
  if (findings.size() > kMaxRows) {
    findings[kMaxRows - 1] =
        fmt::format("--json has {} more findings.", findings.size() - kMaxRows + 1);
    findings.resize(kMaxRows);
  }
  return fmt::format("{}: {}, {}, {}, {} busy, {}\n{}\n\nOwner  {}\nStart  {}\nEnd    {}{}\n\n{}",
                     payers.empty() ? "somebody" : Join(payers, ", "),
                     Counted(parts.size(), "node"), Counted(total.gpus, "GPU"),
                     FormatAge(Seconds(job.end - job.start)), PercentCell(total.BusyShare()),
                     EnergyCell(total.use.amounts.joules), Join(findings, "\n"),
                     OwnerCell(job.owner), FormatLocalTime(job.start), FormatLocalTime(job.end),
                     job.running ? ", and still running" : "", PartsTable(parts, total));
}

std::string ClusterReceiptJson(const FromNodes<Receipt>& parts) {
  Receipt whole{.job = WholeJob(parts)};
  for (const auto& [node, receipt] : parts) {
    whole.unbilled_seconds = std::max(whole.unbilled_seconds, receipt.unbilled_seconds);
    whole.unseen_seconds = std::max(whole.unseen_seconds, receipt.unseen_seconds);
  }
  nlohmann::ordered_json json = EncodeJson(whole);
  std::multimap<double, nlohmann::ordered_json> events;
  for (const auto& [node, receipt] : parts) {
    nlohmann::ordered_json part = EncodeJson(receipt);
    for (nlohmann::ordered_json& gpu : part["gpus"]) {
      gpu["node"] = node;
      json["gpus"].push_back(std::move(gpu));
    }
    for (nlohmann::ordered_json& event : part["events"]) {
      event["node"] = node;
      events.emplace(event["timestamp_seconds"].get<double>(), event);
    }
    for (nlohmann::ordered_json& event : part["weaknesses"]) {
      event["node"] = node;
      json["weaknesses"].push_back(std::move(event));
    }
    if (receipt.ended_by && json["ended_by"].is_null())
      (json["ended_by"] = part["ended_by"])["node"] = node;
  }
  for (auto& [time, event] : events) json["events"].push_back(std::move(event));
  json["start"] = FormatRfc3339(whole.job.start);
  json["end"] = FormatRfc3339(whole.job.end);
  json["findings"] = ClusterFindings(parts);
  return JsonText(json, 2) + '\n';
}

}  // namespace gputally
