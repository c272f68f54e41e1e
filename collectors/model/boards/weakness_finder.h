#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/boards/board_log.h"
#include "model/health/graces.h"

namespace gputally {

// Finds weak GPUs by their readings alone, and has the log note them. Not thread-safe.
class WeaknessFinder {
 public:
  // Call at every interval, after BoardLog::See.
  void Review(const std::vector<Gpu>& gpus, const Graces& graces, Moment now, BoardLog& log,
              std::vector<Event>& events);

  // Each as it was when it could last be told, in this run.
  Measures LatestOf(const Gpu& gpu) const;

 private:
  struct Watched {
    Measures latest;
    EnumArray<Measure, std::optional<Time>> short_since;
  };

  std::map<std::string, Watched> watched_;  // By UUID.
};

}  // namespace gputally
