// gputally boards.

#include <fmt/format.h>

#include "base/text.h"
#include "base/usage_error.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "model/inventory/uuid.h"
#include "record/board.h"

namespace gputally {

int PrintBoards(const Scope& scope, const std::string& name, bool json) {
  if (scope.cluster && !name.empty() && !IsSerial(Trim(name)) && !name.starts_with("GPU-"))
    throw UsageError("in a cluster, only its serial number or its UUID names a board");
  BoardList list = scope.cluster ? MergeBoards(scope.cluster->Boards())
                                 : FindInRecord(scope.node, BoardListQuery());
  if (name.empty()) {
    Print(json ? JsonText(EncodeJson(list.boards), 2) + '\n' : BoardTable(list));
    return scope.Conclude();
  }
  std::erase_if(list.boards, [&](const ListedBoard& board) { return !IsNamed(board, Trim(name)); });
  if (list.boards.empty()) {
    scope.Conclude();
    throw UsageError(
        fmt::format("no board is named '{}'; `gputally boards` lists them", Printable(name, 80)));
  }
  // The GPUs of one board share its serial number.
  std::vector<std::string> pages;
  pages.reserve(list.boards.size());
  for (const ListedBoard& board : list.boards) pages.push_back(BoardEvidence(board));
  Print(json ? JsonText(EncodeJson(list.boards), 2) + '\n' : Join(pages, "\n"));
  return scope.Conclude();
}

}  // namespace gputally
