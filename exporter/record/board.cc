#include "record/board.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "model/inventory/pci_address.h"

namespace gputally {
namespace {

BoardList InOrder(std::vector<ListedBoard> boards) {
  std::ranges::sort(boards, [](const ListedBoard& a, const ListedBoard& b) {
    return std::tie(b.present, a.node, a.gpu, a.last_seen, a.uuid) <
           std::tie(a.present, b.node, b.gpu, b.last_seen, b.uuid);
  });
  return {std::move(boards)};
}

}  // namespace

static void Keys(JsonKeys& json, Board::Counts& value) {
  GPUTALLY_MEMBER_KEYS(ecc_corrected, ecc_uncorrected, remapped_correctable, remapped_uncorrectable)
}

static void Keys(JsonKeys& json, Board::PastFault& value) {
  json.OnlyIf(!value.node.empty(), "node", value.node);
  json("timestamp_seconds", value.time);
  GPUTALLY_MEMBER_KEYS(title, explanation, driver_version, counts, is_follow_up)
}

static void Keys(JsonKeys& json, Board::KernelLine& value) {
  json("timestamp_seconds", value.time);
  GPUTALLY_MEMBER_KEYS(xid, text)
}

void Keys(JsonKeys& json, Measures& measures) {
  for (const Measure measure : Measures::Keys())
    json.OnlyIf(measures[measure].has_value(), std::string(RuleOf(measure).name),
                measures[measure]);
}

void Keys(JsonKeys& json, TestResult& result) {
  using enum TestResult::Outcome;
  std::string word(result.Word());
  bool was_wrong = result.outcome == kWrong;
  json("result", word);
  json("gave_wrong_answer", was_wrong);
  json("timestamp_seconds", result.time);
  json("seconds", result.seconds);
  json("findings", result.findings);
  json("measures", result.measures);
  if (!json.is_reading()) return;
  result.outcome = kUntested;
  for (const TestResult::Outcome outcome : {kPassed, kWeak, was_wrong ? kWrong : kBroken}) {
    if (TestResult{outcome}.Word() == word) result.outcome = outcome;
  }
}

void Keys(JsonKeys& json, Weakness& weakness) {
  json("reason", weakness.reason);
  json("detail", weakness.detail);
  json("since_timestamp_seconds", weakness.since);
}

void Keys(JsonKeys& json, Board& value) {
  GPUTALLY_MEMBER_KEYS(serial, uuid, name, vbios, driver_version, pci_address, gpu)
  json("first_seen_timestamp_seconds", value.first_seen);
  json("last_seen_timestamp_seconds", value.last_seen);
  GPUTALLY_MEMBER_KEYS(counts, faults, kernel_lines, last_test, weaknesses, best, accepted,
                       accepted_rows)
  json("accepted_timestamp_seconds", value.accepted_time);
}

void Keys(JsonKeys& json, ListedBoard& board) {
  json.OnlyIf(!board.node.empty(), "node", board.node);
  json("present", board.present);
  Keys(json, static_cast<Board&>(board));
}

BoardList BoardsIn(const HealthRecord& record) {
  std::vector<ListedBoard> boards;
  for (Board& board : record.boards.All()) {
    const auto gpu = std::ranges::find(record.gpus, board.uuid, &KnownGpu::uuid);
    const bool is_present = gpu != record.gpus.end() &&
                            std::ranges::count(gpu->faults, Reason::kMissing, &Fault::reason) == 0;
    boards.push_back({std::move(board), is_present});
  }
  return InOrder(std::move(boards));
}

BoardList MergeBoards(const FromNodes<BoardList>& parts) {
  std::map<std::string, ListedBoard> by_uuid;
  for (const auto& [node, list] : parts) {
    for (ListedBoard board : list.boards) {
      board.node = node;
      for (Board::PastFault& fault : board.faults) fault.node = node;
      const auto [entry, is_new] = by_uuid.try_emplace(board.uuid, board);
      if (is_new) continue;
      ListedBoard& latest = entry->second;
      if (std::tie(board.present, board.last_seen) > std::tie(latest.present, latest.last_seen))
        std::swap(board, latest);
      latest.AddHistoryOf(board);
    }
  }
  std::vector<ListedBoard> boards;
  boards.reserve(by_uuid.size());
  for (auto& [uuid, board] : by_uuid) boards.push_back(std::move(board));
  return InOrder(std::move(boards));
}

bool IsNamed(const ListedBoard& board, std::string_view name) {
  if (name == board.uuid || (!name.empty() && name == board.serial)) return true;
  return board.present &&
         (name == std::to_string(board.gpu) || CanonicalPciAddress(name) == board.pci_address);
}

}  // namespace gputally
