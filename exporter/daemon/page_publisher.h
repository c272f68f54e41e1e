#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "daemon/history_cache.h"
#include "daemon/router.h"
#include "http/response.h"
#include "loop/event_loop.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Serves the page at / and its kin. Few people look at them, so each is rendered on the loop only
// when it is asked for, and once a second at most.
class PagePublisher {
 public:
  PagePublisher(EventLoop& loop, Supervisor& supervisor, StoreClient& store, Duration interval,
                const Calendar& calendar);

  // Each route waits two seconds at most.
  void AddRoutesTo(Router& router);

  // Forgets what it has rendered and read, which may have a name that has since been erased.
  void Reset();

 private:
  struct View {
    bool trusted = false;
    UsageChoice choice;

    auto operator<=>(const View&) const = default;
  };

  struct Rendered {
    std::shared_ptr<const Document> page;  // Either is null if it could not be made.
    std::shared_ptr<const Document> csv;
    std::string why_never_csv;
    Time time;
    bool asked = false;
  };

  Response PageFor(View view);
  Response CsvFor(View view);
  Rendered Await(View view);
  // Renders the wanted pages: all, or those whose history is not still being read.
  void RenderWanted(bool all);
  void Render(View view);

  EventLoop& loop_;
  Supervisor& supervisor_;
  HistoryCache history_;
  std::set<View> wanted_;
  EventLoop::Timer history_deadline_;
  std::function<void(EventLoop::Task)> post_;

  std::mutex mutex_;  // For all below.
  std::condition_variable changed_;
  std::map<View, Rendered> rendered_;
  int waiting_ = 0;
};

}  // namespace gputally
