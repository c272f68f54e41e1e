#include "store/board_table.h"

#include <algorithm>
#include <map>

#include "model/boards/board_log.h"
#include "model/health/problem_list.h"
#include "record/board.h"
#include "store/schema.h"

namespace gputally {
namespace {

BoardSet BoardsFromEvents(sqlite::Connection& database) {
  // Faults that begin this close together have one cause.
  constexpr Duration kOneEpisode = std::chrono::minutes(10);
  sqlite::Statement rows = database.Prepare(
      "SELECT uuid, time_unix_us, gpu, pci_address, reason, code, (SELECT name FROM devices WHERE "
      "devices.uuid = events.uuid) FROM events WHERE kind = 'fault' AND uuid != '' AND "
      "text NOT LIKE '%(driver: %' ORDER BY time_unix_us");
  BoardSet boards;
  while (rows.Step()) {
    const auto* term = std::ranges::find(kReasons, rows.Text(4), &Term<Reason>::name);
    if (term == std::end(kReasons)) continue;
    const Fault fault{term->key, rows.Int(5), "", rows.Time(1)};
    if (!IsOfBoard(fault)) continue;
    const Board* known = boards.Find(rows.Text(0));
    Board board =
        known != nullptr
            ? *known
            : Board{.uuid = rows.Text(0), .name = rows.Text(6), .first_seen = fault.since};
    const bool is_follow_up = known != nullptr && fault.since - board.last_seen < kOneEpisode;
    board.AddHistoryOf(
        {.faults = {{fault.since, TitleOf(fault), Explain(fault), "", {}, is_follow_up}}});
    board.gpu = rows.Int(2);
    board.pci_address = rows.Text(3);
    board.last_seen = fault.since;
    boards.Put(std::move(board));
  }
  return boards;
}

}  // namespace

BoardSet SelectBoards(sqlite::Connection& database) {
  if (SchemaVersion(database) < 3) return BoardsFromEvents(database);
  BoardSet boards;
  for (sqlite::Statement rows = database.Prepare("SELECT json FROM boards"); rows.Step();) {
    try {
      boards.Put(ParseJson<Board>(rows.Text(0)));
    } catch (const std::exception&) {
      continue;  // Its damage must not keep the faults from being read.
    }
  }
  return boards;
}

void ReplaceBoards(sqlite::Connection& database, const BoardSet& boards) {
  std::map<std::string, std::string> stored;
  for (sqlite::Statement rows = database.Prepare("SELECT uuid, json FROM boards"); rows.Step();)
    stored[rows.Text(0)] = rows.Text(1);
  sqlite::Statement put = database.Prepare("REPLACE INTO boards VALUES (NULL, ?, ?)");
  for (const Board& board : boards.All()) {
    const std::string json = JsonText(EncodeJson(board));
    const auto before = stored.extract(board.uuid);
    if (!before || before.mapped() != json) put.With(board.uuid, json).Step();
  }
  sqlite::Statement erase = database.Prepare("DELETE FROM boards WHERE uuid = ?");
  for (const auto& [uuid, json] : stored) erase.With(uuid).Step();
}

}  // namespace gputally
