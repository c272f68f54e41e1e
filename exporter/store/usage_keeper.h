#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/accounting/usage_book.h"
#include "model/node.h"
#include "store/store.h"

namespace gputally {

// Ties accounting to the store. It has the bills stored at every interval, and lets the `usage_`
// and `month_` counters show only what is on the disk, so that no crash makes one fall.
class UsageKeeper {
 public:
  // `store` is null if nothing is to be kept.
  UsageKeeper(EventLoop& loop, Node& node, Duration interval, Calendar calendar, Store* store);

  void Recall(const StoreContents& contents);
  // Call for each record: the `month_` counters go on from what the tables have.
  void SetMonths(std::string record, const MonthLines& lines, const std::vector<Gap>& gaps);
  // Brings their status up to date, though no bill may have come.
  void ShowMonths();

  // Has all bills so far added to the tables, where reports find them: at once, or when the write
  // that is under way has ended.
  void Commit();

  // See the methods of UsageBook with these names. The next Commit stores the change.
  void ForgetUser(const std::string& user);
  bool ExpireTotals(WallTime before);

  // The bills that the store has at most as pending usage.
  UsageBatch Unsent() const { return book_.Peek(); }
  // Whether the tables lack the start or the end of a job.
  bool has_job_news() const { return book_.has_job_news(); }

 private:
  void Take(const Bill& bill);
  void TakeNews(Moment now);
  void Save();
  void OnSaved(UsageTotals totals, const MonthLines& lines);
  void KeepGaps(const std::vector<Gap>& gaps);
  void SetMonthStatus();

  EventLoop& loop_;
  Node& node_;
  Store* store_;
  Duration interval_;
  Calendar calendar_;
  UsageBook book_;
  bool has_months_ = false;
  std::map<Month, double> missing_;  // By the gaps that have left the book.
  std::optional<WallTime> billed_until_;
  bool recalled_ = false;
  bool saving_ = false;  // One batch at most is on its way.
  bool save_again_ = false;
  bool overflowing_ = false;
  bool clock_is_behind_ = false;
  std::optional<Time> commit_due_;
  std::optional<Time>
      clock_due_;  // When the clock is to be stored, though nothing else has changed.
  EventLoop::Timer save_;
};

}  // namespace gputally
