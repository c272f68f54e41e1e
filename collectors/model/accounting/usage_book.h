#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <vector>

#include "model/accounting/job_tracker.h"
#include "model/accounting/usage_record.h"

namespace gputally {

// Sums bills into batches for the store, and into the totals of the `usage_*` counters. Not
// thread-safe.
class UsageBook {
 public:
  static constexpr size_t kMaxTotals = 2000;
  // At that cap, totals that have not been charged for this long make room for new ones.
  static constexpr std::chrono::days kLeastTotalLife{70};
  // Of a batch that waits for the store. Past it, bills count only towards the totals.
  static constexpr size_t kMaxRows = 20'000;

  // Call once, before the first Take.
  void Recall(const StoredUsage& stored, Moment now);
  // False if the batch is full.
  bool Post(const Bill& bill);
  // For a GPU that is down. It may send no bill, and must still count as unobserved.
  void NoteUnwatched(const BilledDevice& gpu, WallTime time);
  // Ends the jobs that are no longer billed.
  void Expire(Time now);

  // Whether the next batch has more than idle time in it.
  bool has_usage() const { return !batch_.jobs.empty(); }
  bool empty() const { return batch_.jobs.empty() && batch_.gpu_times.empty(); }
  size_t rows() const { return rows_; }
  // Whether a job has started or ended in it.
  bool has_job_news() const;

  // The next batch as far as it has grown; only Take starts another.
  UsageBatch Peek() const;
  UsageBatch Take();

 private:
  void AddToTotals(const Owner& owner, const BilledDevice& device, Amounts amounts, WallTime now);
  void AddCharge(const Bill& bill, const Tenant& tenant, const Charge& charge,
                 const std::vector<JobTracker::Visit>& visits, bool alone);
  void AddGpuTime(const Bill& bill);
  void AddChangedJobs();

  JobTracker jobs_;
  UsageBatch batch_;
  UsageTotals totals_;
  std::set<int64_t> earlier_jobs_;  // Those of the batch before.
  size_t rows_ = 0;
};

}  // namespace gputally
