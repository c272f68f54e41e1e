#pragma once

#include <cstdint>
#include <string>

#include "base/log_throttle.h"
#include "model/accounting/usage_record.h"
#include "store/sqlite.h"

namespace gputally {

// Keeps the database within its age and its size, by dropping the oldest events and usage. Not
// thread-safe.
class Trimmer {
 public:
  // For both limits, 0 is none.
  Trimmer(Duration retain, uint64_t max_bytes) : retain_(retain), max_bytes_(max_bytes) {}

  void Trim(sqlite::Connection& database, const std::string& path, Moment now);

 private:
  // False if nothing is left to drop.
  bool DropOldest(sqlite::Connection& database, WallTime now);

  Duration retain_;
  uint64_t max_bytes_;
  int64_t dropped_events_ = 0;  // These two count what has not yet been logged.
  Quarters dropped_usage_{0};
  LogThrottle log_{2, std::chrono::hours(1)};
};

}  // namespace gputally
