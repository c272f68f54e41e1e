#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "model/accounting/job.h"
#include "model/accounting/usage_record.h"
#include "model/inventory/report.h"

namespace gputally {

// The one place that decides who a job is, and when it begins and ends. Time is billed to a job's
// id, which never changes, while its labels become known bit by bit: the scheduler knows the
// account, and a process the user. Once they are settled, another payer means another job. Not
// thread-safe.
class JobRegistry {
 public:
  // A job that was running before a restart has this long to show itself again.
  static constexpr Duration kTimeToReappear = std::chrono::minutes(1);
  // For as long, a job may go unbilled, as in a pause, or come back after its processes have left.
  static constexpr Duration kMemory = std::chrono::hours(1);
  // The longest gap between two steps of one run. Slurm waits longer before it runs a requeued job
  // again.
  static constexpr Duration kLongestBetweenSteps = std::chrono::seconds(100);
  static constexpr size_t kMaxEnded = 1000;

  // A job that ended while gputally was stopped.
  struct Unseen {
    Time last_seen;
    int gpus = 0;
  };

  explicit JobRegistry(LedgerOptions options) : options_(std::move(options)) {}

  // Takes a job from the store, whose dates `written` turns into the steady clock's times.
  void Recall(const JobRecord& record, int gpus, Moment written, Time now);
  // New jobs get greater ids than this.
  void SkipIds(JobId last) { last_id_ = std::max(last_id_, last); }
  // Ends all recalled jobs that have not shown themselves, as after a reboot.
  void EndMissing();
  // Moves the dates that recalled jobs came with.
  void Redate(const Redating& redating);

  // Gives one GPU's processes and allocations the ids and the full labels of their jobs. An
  // allocation of a recalled job is made to start when that job was last billed.
  void Identify(const std::string& gpu, Usage& usage, std::vector<Allocation>& allocations,
                Moment now);
  // For the jobs of the latest Identify: the tenant as its bill has it. Jobs that differ only in
  // labels that are not published become one.
  Tenant Published(Tenant tenant) const;

  // Follows the jobs by a GPU's bill, and marks its charges with the state of their labels.
  void Note(Bill& bill);
  // For a GPU that is lost or hung: ends the jobs on it that no longer have an allocation there.
  void NoteLost(const std::string& gpu, const std::vector<Allocation>& allocations);

  // For an allocation whose GPU cannot be told: its job's processes still get its labels.
  void LabelUnplaced(const Allocation& allocation);
  // Whether another source has told which GPUs the job of such an allocation has.
  bool WasPlacedByOther(const Allocation& allocation);

  // Settles the labels that are final. `awaited` is that of Allocations.
  void Settle(const std::set<std::string>& awaited, Time now);
  // Stops waiting for the names of the owners that have no series yet.
  void Unhide();
  // Ends the jobs that are no longer billed, and forgets old ones.
  void Expire(const std::set<std::string>& awaited, Time now);

  // Whether a scheduler has told which GPUs this Slurm job has.
  bool HasAllocation(const std::string& slurm_job);

  bool HasRunningJobs() const;
  bool HasRunningJobOf(const std::string& user) const;
  // Blanks the user of the jobs that have ended.
  void ForgetUser(const std::string& user);

  // Each of these gives what has happened since it was last called.
  std::vector<JobRecord> TakeChanged(Moment now);
  std::vector<std::pair<JobId, Owner>> TakeNewLabels();
  std::vector<Unseen> TakeUnseen() { return std::exchange(unseen_, {}); }

 private:
  struct KnownProcess {
    std::optional<ProcessId> id;
    JobId job = kNoJob;
    Time seen;
  };

  // In job_identity.cc: who a process or an allocation is.
  Job& JobOf(const std::string& gpu, Allocation& allocation, bool is_alone);
  Job* FindAllocated(const Allocation& allocation);
  std::vector<Job*> PartsOf(const std::string& gpu, const Allocation& allocation, const Job& job,
                            bool is_alone);
  Job* JobOf(const ProcessIdentity& identity, Job* before, const std::vector<Job*>& holders,
             Time came);
  Job& Join(Job& job, const ProcessIdentity& identity, bool is_guess);
  Job* FindMissing(const Owner& owner, const std::function<bool(const Job&)>& fits);
  Job* JobBefore(const std::string& gpu, const GpuProcess& process);
  void FindLookAlikes(const std::set<JobId>& present);

  Owner KeyOf(const Owner& owner) const;
  // Those with the owner's key that `fits`; the newest of them.
  Job* Find(const Owner& owner, const std::function<bool(const Job&)>& fits);
  Job* WithId(JobId id);
  Job& Add(const Owner& owner);
  // Returns the job that has those labels now, which is a new one if the payer of `job` is final.
  Job& Relabel(Job& job, const Owner& owner);
  void MakePart(Job& part, const Job& whole);
  void Index(Job& job);
  void Unindex(const Job& job) { by_key_.erase({job.key, job.id}); }
  void Leave(Job& job, const std::string& gpu);
  void End(Job& job);

  LedgerOptions options_;
  PublishedLabels labels_{options_.labels};
  Moment now_;  // Of the latest Identify.
  Time recalled_at_;
  Time next_expiry_;
  JobId last_id_ = kNoJob;

  std::map<JobId, Job> jobs_;
  std::set<std::pair<Owner, JobId>> by_key_;
  std::map<std::string, std::string> numbers_;     // Of Slurm jobs, by SLUID.
  std::map<std::string, std::set<JobId>> on_gpu_;  // By UUID.
  // By UUID and pid. They outlive the driver child, whose successor looks every name up again.
  std::map<std::string, std::unordered_map<int, KnownProcess>> processes_;
  // From jobs whose published labels are equal to the one that is billed for them all.
  std::map<JobId, JobId> look_alikes_;
  std::set<JobId> unsettled_;
  std::set<JobId> missing_;
  std::set<JobId> changed_;
  std::set<JobId> relabelled_;
  std::vector<Unseen> unseen_;
};

}  // namespace gputally
