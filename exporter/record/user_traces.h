#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/json.h"

namespace gputally {

// Where a node's store has a user's name. Members are named for their JSON keys.
struct UserTraces {
  // What `gputally forget-user` changes.
  int64_t jobs = 0;
  double held_seconds = 0;  // Of those jobs.
  int64_t events = 0;
  int64_t counters = 0;  // Sets of labels of the `usage_` counters.

  // What it leaves: some of the other labels and of the texts that contain the name, and the
  // databases that were set aside.
  std::vector<std::string> labels;  // Such as "account=ada-lab".
  std::vector<std::string> texts;
  std::vector<std::string> files;

  GPUTALLY_KEYS(UserTraces, jobs, held_seconds, events, counters, labels, texts, files)
};

}  // namespace gputally
