#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/progress.h"
#include "store/sqlite.h"

namespace gputally {

struct SalvageOptions {
  WallTime now;
  std::optional<Progress> known;  // How far the database had got.
  // Whether a daemon is billing without a break. If not, the new record awaits one.
  bool is_billing = false;
  // Leaves out the tables that grow with time, so that the rest fits in memory.
  bool without_history = false;
};

// Fills the empty `target` with all that can be read from the damaged database at `path`, which it
// does not change. It adds a gap wherever held time may be lost, puts the faults in doubt if some
// may be, and begins a new record. Returns the tables that have lost rows. It throws what
// RescueTables does.
std::vector<std::string> Salvage(const std::string& path, sqlite::Connection& target,
                                 const SalvageOptions& options);

}  // namespace gputally
