#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/workers.h"
#include "config/settings.h"
#include "loop/event_loop.h"
#include "model/accounting/usage_book.h"
#include "model/node.h"
#include "store/sqlite.h"
#include "store/store.h"

namespace gputally {

// Ties accounting to the store: it has every bill stored, and reads them back for commands.
class UsageKeeper {
 public:
  // `store` is null if nothing is to be kept.
  UsageKeeper(EventLoop& loop, Node& node, const Settings& settings, Store* store);

  void Recall(const StoreContents& contents);

  // Why there is nothing to read; empty if there is.
  std::string WhyNoRecord() const;
  // Runs `reading` on another thread, where it may outlive the keeper. Then calls back on the loop,
  // with why it failed or with nothing.
  void Read(std::function<void(sqlite::Connection&)> reading,
            const std::function<void(const std::string& failure)>& then);
  // Calls back on the loop when all bills so far are in the database, or after two seconds.
  void AfterSaving(std::function<void(bool saved)> then);
  // Whether the database lacks the start or the end of a job.
  bool has_job_news() const { return book_.has_job_news(); }

 private:
  struct Waiter {
    uint64_t batch;
    Time deadline;
    std::function<void(bool)> then;
  };

  void Take(const Bill& bill);
  void Save();
  Durability ChooseDurability();
  void OnSaved(std::optional<UsageTotals> totals);
  void OnDraftFailed();
  void AnswerWaiters();

  EventLoop& loop_;
  Node& node_;
  Store* store_;
  Duration interval_;
  Duration sync_pace_;
  std::string directory_;  // Empty until the store has been opened.
  UsageBook book_;
  bool saving_ = false;  // One batch or draft at most is on its way.
  bool save_again_ = false;
  uint64_t sent_ = 0;  // These two count batches, not drafts.
  uint64_t committed_ = 0;
  Time sync_due_;
  std::optional<Time> commit_due_;
  bool overflowing_ = false;
  std::vector<Waiter> waiters_;
  EventLoop::Timer save_;
  EventLoop::Timer impatience_;
  Workers readers_{2, 16};
};

}  // namespace gputally
