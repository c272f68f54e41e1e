#include "sources/allocations/slurm_answer.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>

#include "model/accounting/gpu_names.h"
#include "sources/allocations/slurm_lists.h"
#include "sources/owners/label.h"

namespace gputally::slurm {
namespace {

using Lines = std::span<const std::string_view>;

// The value of the first word of the form KEY=value.
std::string_view Field(std::string_view line, std::string_view key) {
  for (const std::string_view word : Split(line, " ")) {
    if (word.starts_with(key)) return word.substr(key.size());
  }
  return {};
}

std::vector<std::string_view> StartingWith(Lines lines, std::string_view key) {
  std::vector<std::string_view> found;
  for (const std::string_view line : lines) {
    if (Trim(line).starts_with(key)) found.push_back(line);
  }
  return found;
}

Owner OwnerIn(Lines head) {
  const std::string_view ids = head.front().substr(0, head.front().find(" JobName="));
  Owner owner{.user = Owner::Unknown().user, .slurm_job = LabelText(Field(ids, "JobId="))};
  if (const std::string_view array = Field(ids, "ArrayJobId="); !array.empty()) {
    owner.array_task = LabelText(fmt::format("{}_{}", array, Field(ids, "ArrayTaskId=")));
  }
  // The job's name stands before the user and its MCS label after, so one of several lines could be
  // any of the three.
  if (const auto users = StartingWith(head, "UserId="); users.size() == 1) {
    const std::string_view user = users.front().substr(users.front().find('=') + 1);
    owner.user = LabelText(user.substr(0, user.find('(')));
  }
  // The account is the user's text too where none is enforced, but Slurm makes it lower case.
  if (const auto priorities = StartingWith(head, "Priority="); !priorities.empty()) {
    constexpr std::string_view kKey = " Account=";
    const std::string_view line = priorities.back().substr(0, priorities.back().find(" QOS="));
    const size_t at = line.find(kKey);
    const std::string_view account =
        at == std::string_view::npos ? "" : line.substr(at + kKey.size());
    if (account != "(null)") owner.account = LabelText(account);
  }
  return owner;
}

bool IsOver(Lines head) {
  const auto states = StartingWith(head, "JobState=");
  const std::string_view state = states.empty() ? "" : Field(states.back(), "JobState=");
  static const std::set<std::string_view> kOver = {
      "BOOT_FAIL", "CANCELLED",     "COMPLETED", "DEADLINE",  "FAILED",
      "NODE_FAIL", "OUT_OF_MEMORY", "PENDING",   "PREEMPTED", "TIMEOUT"};
  return kOver.contains(state);
}

// From "IDX:0-1,3", or from the shards taken on each GPU: "0/4,2/4".
std::optional<std::vector<int>> PositionsIn(std::string_view detail) {
  if (detail == "IDX:N/A" || detail == "CNT:0") return std::vector<int>();
  if (detail.starts_with("IDX:")) return ParseRanges(detail.substr(4));
  std::vector<int> positions;
  int position = 0;
  for (const std::string_view share : Split(detail, ",")) {
    const auto taken = ParseNumber<uint64_t>(share.substr(0, share.find('/')));
    if (!taken) return std::nullopt;
    if (*taken > 0) positions.push_back(position);
    ++position;
  }
  return positions;
}

// From "gpu:a100:2(IDX:0-1),shard:3(IDX:3)".
std::vector<GivenGpu> GpusIn(std::string_view gres) {
  std::vector<GivenGpu> gpus;
  for (const std::string_view item : SplitList(gres)) {
    const size_t open = std::min(item.find('('), item.size());
    const std::vector<std::string_view> parts = Split(item.substr(0, open), ":");
    if (parts.empty()) continue;
    const bool whole = parts.front() == "gpu";
    if (!whole && parts.front() != "shard" && parts.front() != "mps") continue;
    const auto positions = open < item.size() && item.ends_with(')')
                               ? PositionsIn(item.substr(open + 1, item.size() - open - 2))
                               : std::nullopt;
    if (!positions) {
      throw std::runtime_error(fmt::format(
          "Slurm does not say which GPUs {} are; give them a File in gres.conf", Printable(item)));
    }
    // Slurm lists every GPU among the shared ones, if need be with a count of 0.
    for (const int position : *positions) {
      gpus.push_back({fmt::format("{}{}", kSlurmPosition, position),
                      std::string(whole && parts.size() > 2 ? parts[1] : ""), position});
    }
  }
  return gpus;
}

void AddGpus(Lines tail, std::string_view node, Answer& answer) {
  const auto end = std::ranges::find_if(
      tail, [](std::string_view line) { return Trim(line).starts_with("MinCPUsNode="); });
  std::set<std::string_view> all;
  for (const std::string_view line : StartingWith({tail.begin(), end}, "Nodes=")) {
    answer.names_node = HasHost(Field(line, "Nodes="), node);
    if (answer.names_node) all.clear();
    all.insert(Field(line, "GRES="));
    if (answer.names_node) break;
  }
  if (all.size() > 1) {
    throw std::runtime_error(fmt::format(
        "none of its nodes is called {}; set owners.slurm_node to Slurm's name for this one",
        Printable(node)));
  }
  if (!all.empty()) answer.gpus = GpusIn(*all.begin());
}

}  // namespace

Answer ParseAnswer(std::string_view text, std::string_view id, std::string_view marker,
                   std::string_view node) {
  // An array's own id brings all of its tasks, but that job comes first.
  const std::vector<std::string_view> lines = Split(text, "\n");
  const auto dated = std::ranges::find_if(
      lines, [&](std::string_view line) { return Field(line, "SubmitTime=").ends_with(marker); });
  if (dated == lines.begin() || dated == lines.end() || !lines.front().starts_with("JobId=") ||
      (!IsSluid(id) && Field(lines.front(), "JobId=") != id)) {
    throw std::runtime_error("scontrol's answer is not that job's record: " + Printable(text, 60));
  }
  const Lines head(lines.begin(), dated);
  Answer answer{.owner = OwnerIn(head), .over = IsOver(head)};
  AddGpus({dated, lines.end()}, node, answer);
  return answer;
}

}  // namespace gputally::slurm
