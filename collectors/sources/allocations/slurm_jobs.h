#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/accounting/allocation.h"
#include "sources/allocations/slurm_answer.h"
#include "sources/allocations/slurm_cgroups.h"

namespace gputally::slurm {

// The jobs on this node, and when to ask the controller about them. Not thread-safe.
class Jobs {
 public:
  static constexpr Duration kFirstRetry = std::chrono::seconds(2);
  static constexpr Duration kLastRetry = std::chrono::minutes(5);
  // The controller forgets a job about this long after its end.
  static constexpr Duration kMemory = std::chrono::minutes(5);
  static constexpr size_t kMaxJobs = 4096;

  // One life of a job's cgroup.
  struct Question {
    std::string id;
    uint64_t inode = 0;
    auto operator<=>(const Question&) const = default;
  };

  void See(const JobCgroups& cgroups, Time now);

  // Nothing if all is known, or it is too soon after a failure.
  std::optional<Question> Next(Time now) const;
  void Answered(const Question& question, Answer answer);
  // For a failure that asking again would not mend.
  void Refused(const Question& question, const std::string& cause, Time now);
  // Puts off every question. `chance` is random, from 0 to 1: many nodes fail at the same moment.
  void Failed(const Question& question, const std::string& cause, double chance, Time now);

  // Jobs that have ended are in it once more, with their end.
  std::vector<Allocation> TakeAllocations();
  // Empty if Slurm has told of every job that it was asked about.
  std::string Failure(Time now) const;

 private:
  struct Job {
    Time start;
    Time end = Time::max();
    std::optional<Answer> answer;
    bool ending_told = false;
    int failures = 0;
    int returns = 0;  // How often the same id had a cgroup shortly before.
  };

  std::map<Question, Job> jobs_;
  std::optional<Time> last_look_;
  Duration retry_after_{0};
  Time next_try_;
  std::string outage_;
  std::string refusal_;
  Time refusal_time_;
};

}  // namespace gputally::slurm
