#include "record/cluster_status.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "model/assessment.h"
#include "record/table.h"

namespace gputally {
namespace {

constexpr size_t kOwnersInCell = 4;

// What a GPU is doing, in the few classes that a cluster's screen counts.
enum class Standing { kFree, kInUse, kIdle, kUnfit, kOther };

Standing StandingOf(const Status::Gpu& gpu) {
  const auto is = [&](DisplayState state) { return gpu.standing == NameOf(state); };
  if (gpu.state == "unfit") return Standing::kUnfit;
  if (is(DisplayState::kFree)) return Standing::kFree;
  if (is(DisplayState::kInUse)) return Standing::kInUse;
  return is(DisplayState::kHeldIdle) || is(DisplayState::kStalled) ? Standing::kIdle
                                                                   : Standing::kOther;
}

// "ada, bob +3".
std::string HoldersCell(const Status& status) {
  std::set<std::string> names;
  for (const Status::Gpu& gpu : status.gpus) {
    for (const Status::Tenant& tenant : gpu.owners) {
      const Owner& owner = tenant.owner;
      names.insert(TerminalText(owner.k8s_namespace.empty() ? owner.user : owner.k8s_namespace));
    }
  }
  names.erase("");
  std::vector<std::string> shown(names.begin(), names.end());
  shown.resize(std::min(shown.size(), kOwnersInCell));
  if (shown.empty()) return "-";
  return Join(shown, ", ") +
         (names.size() > shown.size() ? fmt::format(" +{}", names.size() - shown.size()) : "");
}

std::string WhatAils(const Status::Gpu& gpu) {
  std::vector<std::string> words;
  if (StandingOf(gpu) == Standing::kIdle) {
    words.push_back(gpu.standing == NameOf(DisplayState::kStalled)
                        ? "stalled"
                        : "held idle for " + FormatAge(gpu.held_idle_seconds.value_or(0)));
  }
  for (const Status::Trouble& trouble : gpu.troubles) words.push_back(TerminalText(trouble.title));
  for (const Status::Weakness& weakness : gpu.weaknesses)
    words.push_back("weak (" + TerminalText(weakness.reason) + ")");
  return words.empty() ? TerminalText(gpu.standing) : Join(words, ", ");
}

std::string NodeTrouble(const Status& status) {
  if (status.no_gpus_because) return TerminalText(*status.no_gpus_because, 300);
  if (status.driver.failed) return "driver: " + TerminalText(status.driver.status);
  return status.record_doubt ? TerminalText(status.record_doubt->explanation, 300) : "";
}

}  // namespace

std::string ClusterStatusScreen(const FromNodes<Status>& nodes) {
  std::vector<Row> rows = {
      TitleRow({"NODE", "MODEL", "GPUS", "FREE", "IN USE", "IDLE", "UNFIT", "OWNERS"})};
  std::vector<Row> odd = {TitleRow({"NODE", "GPU", "STATE", "OWNERS"})};
  std::map<Standing, size_t> all;
  size_t gpus = 0;
  for (const auto& [node, status] : nodes) {
    const std::string trouble = NodeTrouble(status);
    if (status.gpus.empty() && !status.no_gpus_because && !status.driver.failed) continue;
    if (!trouble.empty()) odd.push_back({{node}, {"all"}, {trouble, Colour::kRed}, {"-"}});
    std::map<Standing, size_t> own;
    for (const Status::Gpu& gpu : status.gpus) {
      const Standing standing = StandingOf(gpu);
      ++own[standing];
      ++all[standing];
      if (standing != Standing::kIdle && standing != Standing::kUnfit && gpu.weaknesses.empty())
        continue;
      odd.push_back(
          {{node},
           {std::to_string(gpu.gpu)},
           {WhatAils(gpu), standing == Standing::kUnfit ? Colour::kRed : Colour::kYellow},
           {gpu.owners.empty()
                ? "-"
                : OwnerCell(gpu.owners.front().owner) +
                      (gpu.owners.size() > 1 ? fmt::format(" +{}", gpu.owners.size() - 1) : "")}});
    }
    gpus += status.gpus.size();
    const auto count = [&](Standing standing, Colour colour) {
      return Cell{std::to_string(own[standing]), own[standing] > 0 ? colour : Colour::kNone};
    };
    rows.push_back({{node},
                    {status.gpus.empty() ? "-" : TerminalText(status.gpus.front().name)},
                    {std::to_string(status.gpus.size())},
                    count(Standing::kFree, Colour::kGreen),
                    count(Standing::kInUse, Colour::kNone),
                    count(Standing::kIdle, Colour::kYellow),
                    count(Standing::kUnfit, Colour::kRed),
                    {HoldersCell(status)}});
  }
  if (rows.size() == 1) return "No node told of a GPU.\n";
  const size_t others = all[Standing::kOther];
  return fmt::format(
      "{}{}\n{} GPU{} on {} node{}: {} free, {} in use, {} idle, {} unfit{}.\n", Table(rows),
      odd.size() > 1 ? '\n' + Table(odd) : "", gpus, gpus == 1 ? "" : "s", rows.size() - 1,
      rows.size() == 2 ? "" : "s", all[Standing::kFree], all[Standing::kInUse],
      all[Standing::kIdle], all[Standing::kUnfit],
      others > 0 ? fmt::format(", and {} in another state, such as MIG or paused", others) : "");
}

nlohmann::ordered_json ClusterStatusJson(const FromNodes<Status>& nodes) {
  auto list = nlohmann::ordered_json::array();
  for (const auto& [node, status] : nodes) {
    nlohmann::ordered_json json = {{"node", node}};
    json.update(EncodeJson(status));
    for (nlohmann::ordered_json& gpu : json["gpus"]) gpu["node"] = node;
    list.push_back(std::move(json));
  }
  return {{"nodes", std::move(list)}};
}

}  // namespace gputally
