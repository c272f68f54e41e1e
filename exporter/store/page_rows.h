#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "store/page_file.h"
#include "store/sqlite.h"

namespace gputally {

// A row as SQLite stores it. In a table WITHOUT ROWID the primary key's columns come first; in any
// other, an INTEGER PRIMARY KEY is null, and is the rowid.
struct PageRow {
  std::optional<int64_t> rowid;
  std::vector<sqlite::Value> values;
};

// Calls `on_row` with each row that can be read of the table whose root is that page, and `on_hole`
// wherever some cannot. Between two holes the rows come in the order of their key.
void ReadPageRows(PageFile& file, uint32_t root, const std::function<void(PageRow)>& on_row,
                  const std::function<void()>& on_hole);

}  // namespace gputally
