#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "model/accounting/gap.h"
#include "model/accounting/month_totals.h"
#include "model/accounting/record_clock.h"

namespace gputally {

// Sums usage into the month totals. A second enters one once its labels are final and its month is
// believed, and then never leaves it. Not thread-safe.
class MonthBook {
 public:
  // Of one month and record. Past it `user` becomes "other", and past twice as many the payer too.
  static constexpr int kMaxLines = 2000;

  explicit MonthBook(Calendar calendar = Calendar()) : calendar_(std::move(calendar)) {}

  void Recall(const std::vector<WaitingUsage>& waiting);
  // Until the first call, all usage waits. Lines that it already has stay as they are.
  void SetRecord(std::string record, const MonthLines& stored);

  // `usage.record` is ignored.
  void Add(WaitingUsage usage);
  // The job's labels are final.
  void Settle(JobId job, const Owner& owner);
  // What has entered a total stays there. If that is now the wrong month, both months get a gap.
  std::vector<Gap> Redate(const Redating& redating);
  // Enters what need wait no longer, and forgets old months.
  void Follow(const ClockState& clock);

  void ForgetUser(const std::string& user);
  // Takes the names off the lines that were last charged before then. Returns whether there were
  // any.
  bool Expire(WallTime before);

  const MonthLines& lines() const { return lines_; }
  // Without `missing` and `billed`. `shown` is what the metrics show; the rest of the lines counts
  // as pending too, unless that is null.
  MonthStatus Status(const MonthLines* shown) const;

  // The changes since the last Take.
  MonthChanges Peek() const;
  MonthChanges Take();

 private:
  // The job, the record, the item, the month and the day.
  using Bucket = std::tuple<JobId, std::string, MonthItem, Month, std::chrono::sys_days>;

  // Enters it, or has it wait.
  void Route(WaitingUsage usage);
  void RouteAllAgain();
  Month EarliestMonthOf(WallTime time) const;
  LineId LineFor(Month month, const std::string& record, MonthItem item);
  void IndexLines();

  Calendar calendar_;
  std::string record_;
  std::optional<ClockState> clock_;
  std::optional<Month> oldest_;
  MonthLines lines_;
  std::map<std::tuple<Month, std::string, MonthItem>, int> numbers_;
  std::map<Bucket, WaitingUsage> waiting_;
  std::set<LineId> changed_;
  Time next_review_;
};

}  // namespace gputally
