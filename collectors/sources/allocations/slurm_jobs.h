#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/accounting/allocation.h"
#include "sources/allocations/slurm_answer.h"
#include "sources/allocations/slurm_cgroups.h"

namespace gputally::slurm {

// The jobs on this node, and when to ask the controller about them. Each is asked about at its
// start. It is asked about again while its cgroup cannot tell whether it has ended: between its
// steps, or when the cgroup has no slurmstepd in it. Not thread-safe.
class Jobs {
 public:
  static constexpr Duration kFirstRetry = std::chrono::seconds(2);
  static constexpr Duration kLastRetry = std::chrono::minutes(5);
  // The controller forgets a job about this long after its end.
  static constexpr Duration kMemory = std::chrono::minutes(5);
  // The wait before a job is asked about again doubles from the first to the last.
  static constexpr Duration kFirstRecheck = std::chrono::seconds(30);
  static constexpr Duration kLastRecheck = kMemory / 2;
  // A slurmstepd can hang after its job's end, so this often even a job that has one is asked
  // about.
  static constexpr Duration kStepRecheck = std::chrono::hours(2);
  // How long after its end a job still waits for a controller that is down.
  static constexpr Duration kLongestOutage = std::chrono::hours(1);
  static constexpr size_t kMaxJobs = 4096;

  // One life of a job's cgroup.
  struct Question {
    std::string id;
    uint64_t inode = 0;
    auto operator<=>(const Question&) const = default;
  };

  void See(const JobCgroups& cgroups, Time now);

  // Whether a job that may still run is known to have the GPU of this name.
  bool IsGiven(const std::string& gpu) const;
  // For a job that Slurm lists on this node. Without PrologFlags=Contain, it may have no cgroup.
  void SeeListed(const std::string& id, Time now);

  // Nothing if all is known, or it is too soon after a failure.
  std::optional<Question> Next(Time now) const;
  void Answered(const Question& question, Answer answer, Moment now);
  // For a failure that asking again would not mend.
  void Refused(const Question& question, const std::string& cause, Moment now);
  // Puts off every question. `chance` is random, from 0 to 1: many nodes fail at the same moment.
  void Failed(const Question& question, const std::string& cause, double chance, Time now);

  // The most that its cgroup was seen to have in it.
  Content MostContent(const Question& question) const;
  // Whether its cgroup is still in use, and Slurm has yet to tell of it.
  bool IsNew(const Question& question) const;

  // Jobs that have ended are in it once more, with their end. If Slurm then says that one held its
  // GPUs for longer, it comes again for that time.
  std::vector<Allocation> TakeAllocations();
  // The ids of the jobs that have had no answer yet.
  std::set<std::string> Unanswered() const;
  // The ids of the running jobs that Slurm refused to show, or left unanswered since `before`.
  std::set<std::string> Untold(Time before) const;
  // The users who may still have a GPU, though perhaps no allocation shows it between their steps.
  std::set<std::string> Holders() const;

  // Empty if Slurm has told of every job that it was asked about.
  std::string Failure(Time now) const;

 private:
  struct KnownJob {
    Time start;
    Time end = Time::max();
    std::optional<Answer> answer;
    Time first_seen;
    bool start_is_known = true;  // Else it was already running, for nobody knows how long.
    bool ending_told = false;
    bool refused = false;
    bool over = false;  // By Slurm's word.
    int failures = 0;
    int returns = 0;  // How often the same id had a cgroup shortly before.

    std::optional<Content> content;  // Nothing once the cgroup has gone.
    Content most_content = Content::kNothing;
    bool lasts = false;

    Time answered;  // When Slurm last told of it.
    Time recheck = Time::max();
    Duration recheck_wait = kFirstRecheck;

    bool running() const { return end == Time::max(); }
    bool holds_gpus() const { return answer && !answer->gpus.empty(); }
    bool NeedsRecheck() const;
    bool IsDue(Time now) const;
  };

  static void Follow(KnownJob& job, const JobCgroup* cgroup, Time changed, Time now);
  bool Add(const Question& question, const JobCgroup& cgroup, Time changed, Time now);
  void Backdate(const Question& question, KnownJob& job, Moment now);
  void EndDisplaced(const KnownJob& job);
  static void TakeRecheck(KnownJob& job, const Answer& answer, Moment now);
  void NoteRefusal(const std::string& id, const std::string& cause, Time now);

  std::map<Question, KnownJob> jobs_;
  std::optional<Time> last_look_;
  Duration retry_after_{0};
  Time next_try_;
  std::string outage_;
  std::string refusal_;
  Time refusal_time_;
};

}  // namespace gputally::slurm
