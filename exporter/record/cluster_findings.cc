// What explains a job that ran on several GPUs or nodes.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>

#include "base/text.h"
#include "model/inventory/work.h"
#include "record/cluster_receipt.h"
#include "record/table.h"

namespace gputally {
namespace {

// A straggler is busier than the median GPU by this share of the time.
constexpr double kStragglerLead = 0.2;
constexpr double kLeastSlowedShare = 0.1;
constexpr size_t kNamesInFinding = 4;

// "n1, n2, n3, n4 and 8 more".
std::string SomeOf(std::vector<std::string> names) {
  const size_t more = names.size() - std::min(names.size(), kNamesInFinding);
  names.resize(names.size() - more);
  return Join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

// That is so only if the node saw nearly all of the job.
bool WasNeverUsed(const Receipt& receipt) {
  return !receipt.gpus.empty() && std::ranges::all_of(receipt.gpus, [&](const Receipt::Gpu& gpu) {
    const std::vector<std::string> findings = FindingsOn(gpu, receipt);
    return !findings.empty() && findings.front().find("was never used") != std::string::npos;
  });
}

// The faults on other GPUs and nodes often only follow from the first.
std::optional<std::string> FirstFault(const FromNodes<Receipt>& parts) {
  const FromNode<Receipt>* where = nullptr;
  const Event* first = nullptr;
  std::set<std::pair<std::string, std::string>> places;
  for (const FromNode<Receipt>& part : parts) {
    for (const Event& event : part.value.events) {
      places.emplace(part.node, event.uuid);
      if (first != nullptr && first->time <= event.time) continue;
      first = &event;
      where = &part;
    }
  }
  if (places.size() < 2) return std::nullopt;
  return fmt::format("The first error was on {}: {}", where->node,
                     EventFindingsIn({.job = where->value.job, .events = {*first}}).front());
}

// Adds the GPUs that it names to `explained`.
std::vector<std::string> Stragglers(const FromNodes<Receipt>& parts,
                                    std::set<const Receipt::Gpu*>& explained) {
  std::vector<std::pair<const std::string*, const Receipt::Gpu*>> used;
  for (const auto& [node, receipt] : parts) {
    for (const Receipt::Gpu& gpu : receipt.gpus) {
      if (gpu.busy_ratio > kIdleBelow) used.emplace_back(&node, &gpu);
    }
  }
  // The median stands for the others, so that several stragglers do not hide each other.
  std::ranges::sort(used, {}, [](const auto& each) { return each.second->busy_ratio; });
  if (used.size() < 2) return {};
  const double usual = *used[(used.size() - 1) / 2].second->busy_ratio;
  const auto is_usual = [&](const auto& each) {
    return *each.second->busy_ratio < usual + kStragglerLead;
  };
  const auto others = std::ranges::count_if(used, is_usual);
  double others_busy = 0;
  for (const auto& each : used)
    others_busy += is_usual(each) ? *each.second->busy_ratio / static_cast<double>(others) : 0;

  std::vector<std::string> findings;
  for (const auto& [node, gpu] : used | std::views::drop(others) | std::views::reverse) {
    const DeviceUse& use = gpu->use;
    const std::string name = fmt::format("{} GPU {}", *node, DeviceCell(gpu->device));
    const std::string comparison =
        fmt::format("was {} busy and the other {} {}", PercentCell(gpu->busy_ratio),
                    others == 1 ? "was" : fmt::format("{} were", others), PercentCell(others_busy));
    const char* they = others == 1 ? "that one" : "they";
    if (use.present > 0 && use.throttled >= kLeastSlowedShare * use.present) {
      explained.insert(gpu);
      findings.push_back(fmt::format(
          "{} was slowed by {} for {} of the time. It {}, so {} probably waited for it.", name,
          ThrottlingCauses(use), PercentCell(use.throttled / use.present), comparison, they));
    } else if (use.stalled < kLeastSlowedShare * use.amounts.busy) {
      findings.push_back(fmt::format("{} {}. It had more of the work, or {} waited for it.", name,
                                     comparison, they));
    }
  }
  return findings;
}

}  // namespace

std::vector<std::string> ClusterFindings(const FromNodes<Receipt>& parts) {
  std::vector<std::string> findings;
  if (std::optional<std::string> first = FirstFault(parts)) findings.push_back(std::move(*first));
  for (const auto& [node, receipt] : parts) {
    for (const std::string& finding : EventFindingsIn(receipt))
      findings.push_back(fmt::format("{}: {}", node, finding));
  }
  std::set<const Receipt::Gpu*> explained;
  for (std::string& finding : Stragglers(parts, explained)) findings.push_back(std::move(finding));

  std::vector<std::string> unused;
  std::map<std::string, std::vector<std::string>> alike;  // GPUs, by what is said of them.
  std::vector<std::string> stops;
  for (const auto& [node, receipt] : parts) {
    for (const std::string& finding : StopFindingsIn(receipt))
      stops.push_back(fmt::format("{}: {}", node, finding));
    if (parts.size() > 1 && WasNeverUsed(receipt)) {
      unused.push_back(node);
      continue;
    }
    for (const Receipt::Gpu& gpu : receipt.gpus) {
      const std::string name = "GPU " + DeviceCell(gpu.device);
      for (const std::string& finding : FindingsOn(gpu, receipt)) {
        const std::string said = finding.substr(name.size());
        if (!explained.contains(&gpu) || !said.starts_with(" was slowed"))
          alike[said].push_back(fmt::format("{} {}", node, name));
      }
    }
  }
  if (!unused.empty())
    findings.push_back(fmt::format("The job never used its GPUs on {}.", SomeOf(unused)));
  for (const auto& [said, gpus] : alike)
    findings.push_back(
        fmt::format("{}{}{}", gpus.size() > 1 ? "Each of " : "", SomeOf(gpus), said));
  findings.insert(findings.end(), stops.begin(), stops.end());
  return findings;
}

}  // namespace gputally
