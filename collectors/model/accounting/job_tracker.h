#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/accounting/usage_record.h"

namespace gputally {

// Tells where one job ends and the next begins, in the bills of all GPUs. Not thread-safe.
class JobTracker {
 public:
  // A job that was running before a restart has this long to show itself again.
  static constexpr Duration kPatienceAfterRestart = std::chrono::minutes(1);
  // For as long, a job may go unbilled, as in a pause, or come back after its processes have left.
  static constexpr Duration kMemory = std::chrono::hours(1);
  static constexpr size_t kMaxEnded = 1000;

  // When a tenant was on the GPU in one bill.
  struct Visit {
    WallTime from;
    WallTime to;
  };

  void Recall(const StoredUsage& stored, Moment now);

  // Call for each charge of a bill, and then Finish. Returns the id of the charge's job. A charge
  // of nothing starts no job.
  std::optional<int64_t> Note(const Bill& bill, const Owner& owner, const Charge& charge,
                              Visit visit);
  void Finish(const Bill& bill);
  void Expire(Time now);

  // The jobs that have changed since the previous call, by id.
  std::map<int64_t, JobRecord> TakeChanged() { return std::exchange(changed_, {}); }

 private:
  struct Job {
    JobRecord record;
    std::map<std::string, Time> gpus;  // Those that it is on, and when it was last seen there.
    bool allocated = false;
    bool recalled = false;  // From the store.
    bool returned = false;  // Whether it has been billed since then.
    Time expires;
  };

  Job* Find(const Owner& owner, const Charge& charge, Visit visit);
  Job* FindUnallocated(const std::string& gpu, const Owner& owner);
  void End(Job& job, Time now);

  std::multimap<Owner, Job> jobs_;  // By Owner::JobKey, and then oldest first.
  std::set<int64_t> present_;       // On the GPU of the bill that is being noted.
  std::map<int64_t, JobRecord> changed_;
  int64_t last_id_ = JobRecord::kNobody;
};

}  // namespace gputally
