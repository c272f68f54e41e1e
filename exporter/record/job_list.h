#pragma once

#include <string>
#include <vector>

#include "model/audience.h"
#include "record/from_node.h"
#include "record/json.h"
#include "record/receipt.h"

namespace gputally {

// The jobs that ran at some time in the period.
struct JobListQuery {
  static constexpr int kMaxJobs = 1000;

  WallTime since;
  WallTime until = WallTime::max();
  std::string user{};    // Empty for everybody.
  int limit = kMaxJobs;  // Of more, the newest are given.
  Audience audience{};
  std::string array{};  // Only the tasks of the array with this number, whoever's they are.
};

// A receipt in one line. Members are named for their JSON keys.
struct JobSummary {
  static constexpr int kFault = 3;  // The greatest gravity.

  Owner owner;
  std::string node;  // Only for a cluster. Several are separated by commas.
  WallTime start_timestamp_seconds, end_timestamp_seconds;
  bool running = false;
  int gpus = 0;
  double held_seconds = 0, busy_seconds = 0, observed_seconds = 0;
  std::string finding;  // The worst, if there is one.
  int gravity = 0;      // Of that: 3 for a fault, 2 for an Xid, 1 for any other.

  friend void Keys(JsonKeys& json, JobSummary& value) {
    GPUTALLY_MEMBER_KEYS(owner)
    json.OnlyIf(!value.node.empty(), "node", value.node);
    GPUTALLY_MEMBER_KEYS(start_timestamp_seconds, end_timestamp_seconds, running, gpus,
                         held_seconds, busy_seconds, observed_seconds, finding, gravity)
  }
};

struct JobList {
  std::vector<JobSummary> jobs;  // Oldest first.
  bool has_more = false;         // Older ones were left out.
  bool current = true;           // False if the store lacks the latest usage.
  bool only_own = false;

  GPUTALLY_KEYS(JobList, jobs, has_more, current, only_own)
};

JobSummary SummaryOf(const Receipt& receipt);

// One line for each run of a Slurm job, on however many nodes.
std::vector<JobSummary> MergeJobs(const FromNodes<JobList>& parts);

// What `gputally jobs` prints.
std::string JobTable(const std::vector<JobSummary>& jobs);

}  // namespace gputally
