#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "store/sqlite.h"

namespace gputally {

// Where a table may lack rows, by the first column of its key. The rows on both sides were read;
// at an end of the table there is none.
struct Hole {
  std::optional<int64_t> after;
  std::optional<int64_t> before;
};

// Copies every row that can be read from the damaged database at `path` into the empty `target`,
// except those of the tables in `skipped`, and migrates `target`. It knows no table by name.
// Returns the holes of each table that has some. Throws std::runtime_error if a newer release wrote
// the database, and sqlite::Error if `target` cannot be written.
std::map<std::string, std::vector<Hole>> RescueTables(const std::string& path,
                                                      sqlite::Connection& target,
                                                      const std::set<std::string>& skipped);

}  // namespace gputally
