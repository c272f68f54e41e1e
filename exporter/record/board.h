#pragma once

#include <string>
#include <vector>

#include "model/boards/board.h"
#include "model/health/health_record.h"
#include "record/from_node.h"
#include "record/json.h"

namespace gputally {

// The store keeps boards as this JSON too, so a key that is added must be one that may be absent.
void Keys(JsonKeys& json, Measures& measures);
void Keys(JsonKeys& json, TestResult& result);
void Keys(JsonKeys& json, Weakness& weakness);
void Keys(JsonKeys& json, Board& value);

struct ListedBoard : Board {
  bool present = false;  // It is among its node's GPUs, and not missing.
  std::string node{};    // Only for a cluster: where it was last.
};
void Keys(JsonKeys& json, ListedBoard& board);

struct BoardList {
  std::vector<ListedBoard> boards;  // Those that are present first, in order of their places.

  GPUTALLY_KEYS(BoardList, boards)
};

struct BoardListQuery {};

BoardList BoardsIn(const HealthRecord& record);
// A board that has been in several nodes gets one history.
BoardList MergeBoards(const FromNodes<BoardList>& parts);

// Whether that is its serial number or its UUID; or while it is present, its index or its address.
bool IsNamed(const ListedBoard& board, std::string_view name);

// What `gputally boards` prints for all, and for one.
std::string BoardTable(const BoardList& list);
std::string BoardEvidence(const ListedBoard& board);

// "passed 2026-12-25 16:27", and after a colon the worst finding.
std::string TestSummary(const TestResult& result);

}  // namespace gputally
