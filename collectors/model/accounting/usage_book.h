#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "model/accounting/month_book.h"
#include "model/accounting/usage_record.h"

namespace gputally {

// Sums bills into batches for the store, and into the totals of the `usage_` and `month_` counters.
// Not thread-safe.
class UsageBook {
 public:
  static constexpr size_t kMaxTotals = 2000;
  // At that cap, totals that have not been charged for this long make room for new ones.
  static constexpr std::chrono::days kLeastTotalLife{70};
  // Of a batch that waits for the store. Past it, bills count only towards the totals.
  static constexpr size_t kMaxRows = 20'000;

  explicit UsageBook(Calendar calendar = Calendar()) : months_(std::move(calendar)) {}

  // Call once, before the first Take.
  void Recall(const StoredUsage& stored);

  // Call before each bill, and whenever jobs may have ended without one.
  void Follow(const UsageNews& news);
  // False if the batch is full.
  bool Post(const Bill& bill);
  // For a GPU that is down. It may send no bill, and must still count as unobserved.
  void NoteUnwatched(const BilledDevice& gpu, WallTime time);
  // Blanks the user in the batch, and drops their totals. To add those to others would look like
  // new usage to Prometheus.
  void ForgetUser(const std::string& user);
  // Drops the totals with names that were last charged before then. Returns whether there were any.
  bool ExpireTotals(WallTime before);

  // Whether the next batch has more than idle time in it.
  bool has_usage() const { return !batch_.jobs.empty(); }
  bool empty() const {
    return batch_.jobs.empty() && batch_.gpu_times.empty() && batch_.gaps.empty();
  }
  MonthBook& months() { return months_; }
  const std::vector<Gap>& gaps() const { return batch_.gaps; }
  size_t rows() const { return rows_; }
  // Whether a job has started or ended in it.
  bool has_job_news() const;

  // The next batch as far as it has grown; only Take starts another.
  UsageBatch Peek() const;
  UsageBatch Take();

 private:
  void AddToTotals(const Owner& owner, const std::string& mig_profile, Amounts amounts,
                   WallTime now);
  void AddCharge(const Bill& bill, const Tenant& tenant, const Charge& charge,
                 const std::vector<Interval>& intervals, bool alone);
  void AddToMonths(const Bill& bill, const std::map<Tenant, std::vector<Interval>>& intervals);
  void AddGpuTime(const Bill& bill);
  void AddGap(const Gap& gap);
  void Redate(const Redating& redating);

  UsageBatch batch_;
  UsageTotals totals_;
  MonthBook months_;
  UnsettledUsage unsettled_;
  std::set<JobId> earlier_jobs_;  // Those of the batch before.
  size_t rows_ = 0;
};

}  // namespace gputally
