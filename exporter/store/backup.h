#pragma once

#include <string>
#include <vector>

#include "model/time.h"

// Copying the store to one file, and back. Both throw std::runtime_error, and have then changed
// neither the store nor the file.
namespace gputally {

struct BackupResult {
  // Whether the store was damaged, so that the file has only what could be read, with its gaps.
  bool was_salvaged = false;
  std::string file;  // The one that was written. Such a copy replaces no sound one.
};

// Works whether or not a daemon runs. The file has the pending usage too, appears only once it is
// whole and checked, and can be read only by its owner.
BackupResult Backup(const std::string& directory, const std::string& file, WallTime now,
                    bool overwrite = false);

struct RestoreResult {
  std::string replaced;     // Where the database that was there is now; empty if there was none.
  WallTime lacks_from;      // When the usage in the file ends.
  std::vector<int> drains;  // The numbers of the GPUs that are drained.
  std::string doubt;        // Why faults may have been lost; usually empty.
};

// Refuses while a daemon has the directory, and a file that is not a sound database of gputally's.
// The faults and drains of the database that it replaces stay in force, and a new record begins.
RestoreResult Restore(const std::string& directory, const std::string& file, WallTime now);

}  // namespace gputally
