#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/inventory/report.h"
#include "sources/nvml/board.h"
#include "sources/nvml/gpm.h"

namespace gputally::nvml {

// Follows the MIG instances of one GPU. An instance is a GPU instance: its compute instances share
// its memory and its counters, so the first of them speaks for it.
class MigReader {
 public:
  explicit MigReader(Board& board) : board_(board) {}

  // Finds the instances anew. False if the driver would not list them.
  bool Refresh();
  void Clear();

  // Of every compute instance, by GPU instance id, as of the last Refresh.
  const std::multimap<int, Device>& handles() const { return handles_; }

  std::map<int, MigReport> Read(bool with_gpm);

 private:
  Board& board_;
  std::multimap<int, Device> handles_;
  std::map<int, MigReport> instances_;
  std::map<std::string, GpmReader> gpm_;  // By UUID, since ids are used again.
};

}  // namespace gputally::nvml
