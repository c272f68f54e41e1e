#pragma once

#include <algorithm>
#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "config/settings.h"
#include "daemon/router.h"
#include "http/response.h"
#include "loop/event_loop.h"
#include "metrics/catalog.h"
#include "model/node.h"
#include "store/owner_counter_file.h"

namespace gputally {

// Renders the metrics and the verdict on the loop after each change, and hands them to HTTP
// threads. It renders only what somebody has lately asked for, so a client waits for its first page
// and for no other.
class Publisher {
 public:
  struct Snapshot {
    const Node& node;
    bool ready;  // Whether every source has had its time.
  };

  // `on_ready` is called when the first complete page is to be had.
  Publisher(EventLoop& loop, const Settings& settings, std::function<Snapshot()> snapshot,
            OwnerCounterFile& counters, std::function<void()> on_ready);

  void AddRoutesTo(Router& router);

  // Renders within `delay`, or later on a machine too slow for that. All changes until then cost
  // one render.
  void RenderWithin(Duration delay) { timer_.Within(std::max(delay, min_render_gap_)); }
  void Render();
  // Calls `then` once the pages, and the file of counters, show the node as it is now.
  void AfterPublishing(EventLoop::Task then);

 private:
  // For strangers, and for the trusted.
  template <typename T>
  using ByTrust = std::array<T, 2>;

  struct Page {
    std::optional<Response> response;
    std::optional<Time> asked;
  };

  bool IsWanted(const Page& page);
  void Publish(ByTrust<std::optional<Response>> metrics, Time rendered, bool ready);
  // On an HTTP thread. Nothing if the loop has stalled.
  std::optional<Response> Await(Page& page);
  bool HasStalled() const { return loop_.now() - rendered_ > max_age_; }

  EventLoop& loop_;
  std::function<void(EventLoop::Task)> post_;
  std::function<Snapshot()> snapshot_;
  OwnerCounterFile& counters_;
  std::function<void()> on_ready_;
  Catalog catalog_;
  Duration max_age_;
  Duration min_render_gap_{};
  bool outdated_ = false;
  std::vector<EventLoop::Task> after_publishing_;
  EventLoop::Timer timer_;

  std::mutex mutex_;  // For all below.
  std::condition_variable published_;
  ByTrust<Page> metrics_;
  ByTrust<Page> verdicts_;
  Time rendered_;
  bool ready_ = false;
};

}  // namespace gputally
