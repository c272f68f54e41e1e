#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "overview/history.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Keeps what the page shows of the store, and has it read anew off the loop, only while somebody
// looks. However many do, one read at most is under way, and a slow one is repeated less often.
// Only the loop uses it.
class HistoryCache {
 public:
  // `on_read` is called when a read has ended.
  HistoryCache(Supervisor& supervisor, Duration interval, std::function<void()> on_read)
      : supervisor_(supervisor), interval_(interval), on_read_(std::move(on_read)) {}

  // Starts a read if one is due.
  void Renew(UsageChoice choice);
  // Whether a read for this choice is under way or due, and worth a short wait: what there is was
  // read long ago, or never.
  bool Awaits(UsageChoice choice) const;
  History For(UsageChoice choice) const;

 private:
  struct Pace {
    Time due;
    Time outdated;

    // For a read that has just ended.
    void Set(Time start, Duration period);
  };
  struct Usage {
    std::optional<UsageSummary> summary;
    std::string failure;
    Pace pace;
  };

  void ReadRecent();
  void ReadUsage(UsageChoice choice, bool saved);
  void Finish();

  Supervisor& supervisor_;
  Duration interval_;
  std::function<void()> on_read_;
  bool reading_ = false;
  std::map<UsageChoice, Usage> usage_;
  std::vector<RecentJob> jobs_;
  std::string jobs_failure_;
  std::vector<Event> events_;
  Pace recent_;
};

}  // namespace gputally
