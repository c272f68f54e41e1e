#pragma once

#include "model/boards/board.h"
#include "store/sqlite.h"

namespace gputally {

// Of schema 2, which kept no boards, it makes them from the events. A board that cannot be read is
// left out.
BoardSet SelectBoards(sqlite::Connection& database);

// Writes only the rows that differ. The caller makes the transaction.
void ReplaceBoards(sqlite::Connection& database, const BoardSet& boards);

}  // namespace gputally
