#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

#include "commands/daemon/page_publisher.h"
#include "config/settings.h"
#include "http/response.h"
#include "http/scrape_forecast.h"
#include "loop/event_loop.h"
#include "metrics/catalog.h"
#include "model/devices/verdict.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Renders the node on the loop, and hands the bytes to HTTP threads. The metrics are rendered ahead
// of a scrape that is foreseen; any other scrape waits for them.
class Publisher {
 public:
  // `on_ready` is called when the first complete page is to be had.
  Publisher(EventLoop& loop, Supervisor& supervisor, const Settings& settings,
            std::function<void()> on_ready);

  // Renders within `delay`, or later on a machine too slow for that. All changes until then cost
  // one render.
  void RenderWithin(Duration delay) { timer_.Within(std::max(delay, min_render_gap_)); }
  void Render();

  // Thread-safe. It may wait some seconds for the loop, but not after Close.
  Response Respond(std::string_view path);
  void Close();

 private:
  void Publish(std::shared_ptr<const Document> metrics, Time rendered, bool ready);
  Response Metrics(std::unique_lock<std::mutex>& lock);

  Supervisor& supervisor_;
  std::function<void()> on_ready_;
  Catalog catalog_;
  Duration interval_;
  Duration max_age_;
  Duration min_render_gap_{};
  bool outdated_ = false;
  EventLoop::Timer timer_;
  std::function<void(EventLoop::Task)> post_;
  PagePublisher pages_;

  std::mutex mutex_;  // For all below.
  std::condition_variable published_;
  ScrapeForecast forecast_;
  std::shared_ptr<const Document> metrics_;
  Time made_;      // When metrics_ was rendered.
  Time rendered_;  // When it would have been, had a scrape been expected.
  bool asked_ = false;
  bool closed_ = false;
  bool ready_ = false;
  Verdict verdict_;
};

}  // namespace gputally
