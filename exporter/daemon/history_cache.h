#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/accounting/calendar.h"
#include "overview/history.h"
#include "store/store_client.h"

namespace gputally {

// Keeps what the page shows of the store, and has it read anew off the loop, only while somebody
// looks. However many do, one read at most is under way, and a slow one is repeated less often.
// Only the loop uses it.
class HistoryCache {
 public:
  // `on_read` is called when a read has ended.
  HistoryCache(EventLoop& loop, const Node& node, StoreClient& store, Duration interval,
               Calendar calendar, std::function<void()> on_read)
      : loop_(loop),
        node_(node),
        store_(store),
        interval_(interval),
        calendar_(std::move(calendar)),
        on_read_(std::move(on_read)) {}

  // Starts a read if one is due.
  void Renew(UsageChoice choice);
  // Whether a read for this choice is under way or due, and worth a short wait: what there is was
  // read long ago, or never.
  bool Awaits(UsageChoice choice) const;
  // For an audience that does not see all, it has only events.
  History For(UsageChoice choice, const Audience& audience) const;

  // Forgets all that it has read.
  void Reset();

 private:
  struct Pace {
    Time due;
    Time outdated;

    // For a read that has just ended.
    void Set(Time start, Time now, Duration period);
  };
  struct Usage {
    std::optional<UsageSummary> summary;
    std::string failure;
    Pace pace;
  };

  void Read(const std::function<void(sqlite::Connection&)>& reading, const OffLoop::Then& then);
  // The events, and then the jobs.
  void ReadRecent();
  void ReadJobs(Time start);
  void ReadUsage(UsageChoice choice, bool saved);
  void Finish();

  EventLoop& loop_;
  const Node& node_;
  StoreClient& store_;
  Duration interval_;
  Calendar calendar_;
  std::function<void()> on_read_;
  bool reading_ = false;
  std::map<UsageChoice, Usage> usage_;
  std::vector<RecentJob> jobs_;
  std::string jobs_failure_;
  std::vector<ListedEvent> events_;
  Pace recent_;
};

}  // namespace gputally
