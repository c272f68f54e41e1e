#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

#include "commands/page_publisher.h"
#include "config/settings.h"
#include "http/response.h"
#include "loop/event_loop.h"
#include "metrics/catalog.h"
#include "model/devices/verdict.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Renders the node on the loop, and hands the bytes to HTTP threads.
class Publisher {
 public:
  // Renders at once, so that there is always a page. `on_ready` is called when the first complete
  // one is out.
  Publisher(EventLoop& loop, Supervisor& supervisor, const Settings& settings,
            std::function<void()> on_ready);

  // Renders within `delay`, or later on a machine too slow for that. All changes until then cost
  // one render.
  void RenderWithin(Duration delay) { timer_.Within(std::max(delay, min_render_gap_)); }
  void Render();

  // Thread-safe.
  Response Respond(std::string_view path);

 private:
  void Publish(std::shared_ptr<const Document> metrics, Time rendered, bool ready);

  Supervisor& supervisor_;
  std::function<void()> on_ready_;
  Catalog catalog_;
  Duration max_age_;
  Duration min_render_gap_{};
  bool outdated_ = false;
  EventLoop::Timer timer_;
  PagePublisher pages_;

  std::mutex mutex_;  // For all below.
  std::shared_ptr<const Document> metrics_;
  Time rendered_;
  bool ready_ = false;
  Verdict verdict_;
};

}  // namespace gputally
