#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/devices/report.h"

namespace gputally {

// Makes one owner of a job or a pod that was given a GPU, and of its processes. Each side knows
// what the other may not: the scheduler the account, and a process the user. Not thread-safe.
class JobOwners {
 public:
  // A job's processes can outlast its allocation.
  static constexpr Duration kMemory = std::chrono::minutes(10);

  // Gives one GPU's processes and allocations the owners of their jobs. Returns the jobs that are
  // new or now better known; they may have been billed under fewer labels.
  std::vector<Allocation> Unify(Usage& usage, std::vector<Allocation>& allocations, Time now);
  // For an owner that was on a GPU before a restart.
  void Recall(const Owner& owner, Time now);
  void Expire(Time now);

 private:
  struct Job {
    Allocation known;  // Only its owner and its SLUID matter.
    Time seen;
    bool changed = true;
    bool user_is_guess = false;  // No process in the job's own cgroup has confirmed it.
  };

  Job& Learn(const Allocation& allocation);
  Job* Find(const Owner& owner);

  std::map<Owner, Job> jobs_;                   // By the labels that identify the job.
  std::map<std::string, std::string> numbers_;  // By SLUID.
};

}  // namespace gputally
