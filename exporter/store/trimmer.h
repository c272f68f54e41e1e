#pragma once

#include <cstdint>
#include <string>

#include "store/hourly_count.h"
#include "store/sqlite.h"

namespace gputally {

// Keeps the database within its age and its size, by dropping the oldest events and usage. Not
// thread-safe.
class Trimmer {
 public:
  // For both limits, 0 is none.
  Trimmer(Duration retain, uint64_t max_bytes) : retain_(retain), max_bytes_(max_bytes) {}

  // `path` is for the log.
  void Trim(sqlite::Connection& database, const std::string& path, Moment now);

 private:
  // False if nothing is left to drop.
  bool DropOldest(sqlite::Connection& database, WallTime now);

  Duration retain_;
  uint64_t max_bytes_;
  HourlyCount dropped_events_;
  HourlyCount dropped_quarters_;
};

}  // namespace gputally
