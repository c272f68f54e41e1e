#include "sources/allocations/slurm_answer.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>

#include "model/accounting/gpu_names.h"
#include "sampler/owners/label.h"
#include "sources/allocations/slurm_lists.h"

namespace gputally::slurm {
namespace {

using Lines = std::span<const std::string_view>;

// The value of the first word of the form KEY=value.
std::string_view ValueOfKey(std::string_view line, std::string_view key) {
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
  Owner owner{.user = Owner::Unknown().user, .slurm_job = LabelText(ValueOfKey(ids, "JobId="))};
  if (const std::string_view array = ValueOfKey(ids, "ArrayJobId="); !array.empty()) {
    owner.array_task = LabelText(fmt::format("{}_{}", array, ValueOfKey(ids, "ArrayTaskId=")));
  }
  // The job's name stands before the user and its MCS label after, so one of several lines could be
  // any of the three.
  if (const auto users = StartingWith(head, "UserId="); users.size() == 1) {
    owner.user = UserLabel(users.front().substr(users.front().find('=') + 1));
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

std::string_view StateIn(Lines head) {
  const auto states = StartingWith(head, "JobState=");
  return states.empty() ? "" : ValueOfKey(states.back(), "JobState=");
}

// From the line "StartTime=… EndTime=…". Nothing for a time that Slurm calls unknown.
std::optional<WallTime> TimeIn(Lines tail, std::string_view key, std::string_view marker) {
  const auto lines = StartingWith(tail, "StartTime=");
  std::string_view value = lines.empty() ? "" : ValueOfKey(lines.front(), key);
  if (!value.ends_with(marker)) return std::nullopt;
  value.remove_suffix(marker.size());
  const std::optional<uint32_t> seconds = ParseNumber<uint32_t>(value);
  return seconds ? std::optional(WallTime(std::chrono::seconds(*seconds))) : std::nullopt;
}

bool IsOver(std::string_view state) {
  static const std::set<std::string_view> kOver = {
      "BOOT_FAIL",    "CANCELLED",     "COMPLETED", "DEADLINE",  "FAILED",
      "NODE_FAIL",    "OUT_OF_MEMORY", "PENDING",   "PREEMPTED", "REQUEUED",
      "REQUEUE_HOLD", "SPECIAL_EXIT",  "TIMEOUT"};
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
                      LowerCase(whole && parts.size() > 2 ? parts[1] : ""), !whole});
    }
  }
  return gpus;
}

void AddGpus(Lines tail, std::string_view node, Answer& answer) {
  const auto end = std::ranges::find_if(
      tail, [](std::string_view line) { return Trim(line).starts_with("MinCPUsNode="); });
  std::set<std::string_view> all;
  for (const std::string_view line : StartingWith({tail.begin(), end}, "Nodes=")) {
    answer.names_node = HasHost(ValueOfKey(line, "Nodes="), node);
    if (answer.names_node) all.clear();
    all.insert(ValueOfKey(line, "GRES="));
    if (answer.names_node) break;
  }
  if (all.size() > 1) {
    throw std::runtime_error(fmt::format(
        "none of its nodes is called {}; set owners.slurm_node to Slurm's name for this one",
        Printable(node)));
  }
  if (!all.empty()) answer.gpus = GpusIn(*all.begin());
}

// At most, on this node. From "JOB_GRES=gpu:a100:4,shard:2", which is of all the job's nodes.
int CountOfGpus(Lines tail) {
  constexpr int kMostOnANode = 16;
  const auto lines = StartingWith(tail, "JOB_GRES=");
  int count = 0;
  for (const std::string_view item :
       Split(lines.empty() ? "" : ValueOfKey(lines.front(), "JOB_GRES="), ",")) {
    const std::vector<std::string_view> parts = Split(item, ":");
    if (parts.empty()) continue;
    if (parts.front() == "gpu")
      count += std::clamp(ParseNumber<int>(parts.back()).value_or(1), 0, kMostOnANode);
    if (parts.front() == "shard" || parts.front() == "mps") ++count;
  }
  return std::min(count, kMostOnANode);
}

}  // namespace

std::vector<GivenGpu> UntoldGpus(std::string_view job, int count) {
  std::vector<GivenGpu> gpus;
  gpus.reserve(count);
  for (int i = 0; i < count; ++i) gpus.push_back({fmt::format("{}{}-{}", kUntoldGpu, job, i)});
  return gpus;
}

std::string UserLabel(std::string_view text) {
  const size_t open = std::min(text.find('('), text.size());
  const std::string_view name = text.substr(0, open);
  const std::string_view rest = text.substr(std::min(open + 1, text.size()));
  const std::string_view uid = rest.substr(0, rest.find(')'));
  // Older releases print "nobody" for a user whom this node cannot look up. The other two names
  // stand for no user here.
  const bool no_name = (name == "nobody" && uid != "65534") || name == Owner::Unknown().user ||
                       name == Owner::Other().user;
  return LabelText(no_name && ParseNumber<uint32_t>(uid) ? uid : name);
}

bool ShowsAllJobs(std::string_view config) {
  const auto lines = StartingWith(Split(config, "\n"), "PrivateData ");
  return !lines.empty() && LowerCase(lines.front()).find("job") == std::string::npos;
}

bool ContainsAllJobs(std::string_view config) {
  const auto lines = StartingWith(Split(config, "\n"), "PrologFlags ");
  return !lines.empty() && LowerCase(lines.front()).find("contain") != std::string::npos;
}

std::vector<std::string> UsedGpus(std::string_view text) {
  std::vector<std::string> names;
  for (const std::string_view part : Split(text, "()")) {
    if (!part.starts_with("IDX:")) continue;
    for (const int position : PositionsIn(part).value_or(std::vector<int>()))
      names.push_back(fmt::format("{}{}", kSlurmPosition, position));
  }
  return names;
}

std::string_view GresOfNode(std::string_view text) {
  const auto lines = StartingWith(Split(text, "\n"), "Gres=");
  return lines.empty() ? "" : ValueOfKey(lines.front(), "Gres=");
}

Answer ParseAnswer(std::string_view text, std::string_view id, std::string_view marker,
                   std::string_view node) {
  // An array's own id brings all of its tasks, but that job comes first.
  const std::vector<std::string_view> lines = Split(text, "\n");
  const auto dated = std::ranges::find_if(lines, [&](std::string_view line) {
    return ValueOfKey(line, "SubmitTime=").ends_with(marker);
  });
  if (dated == lines.begin() || dated == lines.end() || !lines.front().starts_with("JobId=") ||
      (!IsSluid(id) && ValueOfKey(lines.front(), "JobId=") != id)) {
    throw std::runtime_error("scontrol's answer is not that job's record: " + Printable(text, 60));
  }
  const Lines head(lines.begin(), dated);
  const Lines tail(dated, lines.end());
  const std::string_view state = StateIn(head);
  Answer answer{.owner = OwnerIn(head), .over = IsOver(state)};
  answer.start = TimeIn(tail, "StartTime=", marker);
  // While it runs, that field has the end of its time limit.
  if (answer.over || state == "COMPLETING") answer.end = TimeIn(tail, "EndTime=", marker);
  AddGpus(tail, node, answer);
  if (answer.end && answer.gpus.empty()) {
    answer.gpus = UntoldGpus(id, CountOfGpus(tail));
    answer.over |= !answer.gpus.empty();
  }
  return answer;
}

}  // namespace gputally::slurm
