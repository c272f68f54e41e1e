#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>

#include "commands/daemon/history_cache.h"
#include "http/response.h"
#include "loop/event_loop.h"

namespace gputally {

// Serves the page at / and its kin. Few people look at them, so each is rendered on the loop only
// when it is asked for, and once a second at most.
class PagePublisher {
 public:
  PagePublisher(EventLoop& loop, Supervisor& supervisor, Duration interval);

  // Nothing if the path is none of theirs. Thread-safe; it waits two seconds at most.
  std::optional<Response> Respond(std::string_view path);

 private:
  struct Rendered {
    std::shared_ptr<const Document> page;  // Either is null if it could not be made.
    std::shared_ptr<const Document> csv;
    Time time;
    bool asked = false;
  };

  Rendered Await(UsageChoice choice);
  // Renders the wanted pages: all, or those whose history is not still being read.
  void RenderWanted(bool all);
  void Render(UsageChoice choice);

  Supervisor& supervisor_;
  HistoryCache history_;
  std::set<UsageChoice> wanted_;
  EventLoop::Timer impatience_;
  std::function<void(EventLoop::Task)> post_;

  std::mutex mutex_;  // For all below.
  std::condition_variable changed_;
  std::map<UsageChoice, Rendered> rendered_;
  int waiting_ = 0;
};

}  // namespace gputally
