#include "commands/daemon/publisher.h"

#include "control/health_service.h"
#include "metrics/text_format.h"

namespace gputally {
namespace {

constexpr char kMetricsType[] = "text/plain; version=0.0.4; charset=utf-8";
constexpr char kStalled[] = "gputally's main loop has stalled";
constexpr Duration kStallTime = std::chrono::seconds(30);
// Longer than a page waits for the disk to take its counters.
constexpr Duration kPatienceWithLoop = std::chrono::seconds(2);
// Shorter than Prometheus waits.
constexpr Duration kPatienceWithNoPage = std::chrono::seconds(8);
constexpr Duration kMaxRenderGap = std::chrono::seconds(1);

}  // namespace

Publisher::Publisher(EventLoop& loop, Supervisor& supervisor, const Settings& settings,
                     std::function<void()> on_ready)
    : supervisor_(supervisor),
      on_ready_(std::move(on_ready)),
      catalog_(settings.compat.dcgm),
      interval_(settings.collect.interval),
      max_age_(settings.collect.interval + std::max(settings.collect.timeout, kStallTime)),
      timer_(loop, [this] { Render(); }),
      post_(loop.Poster()),
      pages_(loop, supervisor, settings.collect.interval) {
  Render();
}

void Publisher::Render() {
  timer_.Cancel();
  // The page before this one still waits for the disk.
  outdated_ = supervisor_.counters().busy();
  const Node& node = supervisor_.Snapshot();
  std::unique_lock lock(mutex_);
  verdict_ = Judge(node.devices(), supervisor_.ready());
  const bool wanted = asked_ || forecast_.ExpectsBetween(node.now(), node.now() + interval_);
  lock.unlock();
  if (outdated_) return;
  std::shared_ptr<const Document> metrics =
      wanted ? MakeDocument(kMetricsType, RenderText(catalog_, node)) : nullptr;
  supervisor_.counters().Secure(node.accounting().books(),
                                [this, metrics, time = node.now(), ready = supervisor_.ready()] {
                                  Publish(metrics, time, ready);
                                });
  // Spend at most a third of the time on rendering. Otherwise the loop falls behind the driver
  // child's reports, and serves old readings as new.
  min_render_gap_ =
      std::min(2 * std::chrono::ceil<Duration>(Clock::now() - node.now()), kMaxRenderGap);
}

void Publisher::Publish(std::shared_ptr<const Document> metrics, Time rendered, bool ready) {
  std::unique_lock lock(mutex_);
  if (metrics) {
    metrics_.swap(metrics);
    made_ = rendered;
    asked_ = false;
  }
  if (outdated_ || asked_) RenderWithin({});
  published_.notify_all();
  rendered_ = rendered;
  const bool was_ready = std::exchange(ready_, ready);
  lock.unlock();
  if (ready && !was_ready) on_ready_();
}

Response Publisher::Metrics(std::unique_lock<std::mutex>& lock) {
  forecast_.Note(Clock::now());
  const auto is_current = [this] {
    if (made_ != rendered_ && !std::exchange(asked_, true)) post_([this] { Render(); });
    return made_ == rendered_ || closed_;
  };
  const auto will_do = [this] { return metrics_ && Clock::now() - made_ <= max_age_; };
  published_.wait_for(lock, will_do() ? kPatienceWithLoop : kPatienceWithNoPage, is_current);
  return will_do() ? Response{200, metrics_} : TextResponse(503, kStalled);
}

void Publisher::Close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  published_.notify_all();
}

Response Publisher::Respond(std::string_view path) {
  if (std::optional<Response> page = pages_.Respond(path)) return std::move(*page);
  std::unique_lock lock(mutex_);
  const bool stalled = Clock::now() - rendered_ > max_age_;
  if (path == "/metrics") return stalled ? TextResponse(503, kStalled) : Metrics(lock);
  if (path == "/-/healthy")
    return stalled ? TextResponse(503, kStalled) : TextResponse(200, "healthy");
  if (path == "/-/check") {
    const Verdict verdict = stalled ? Verdict{.why = kStalled} : verdict_;
    return TextResponse(verdict.kind == Verdict::Kind::kUnfit ? 503 : 200, CheckLine(verdict));
  }
  if (path == "/-/ready")
    return ready_ ? TextResponse(200, "ready") : TextResponse(503, "starting");
  return TextResponse(404, "no such page; the metrics are at /metrics");
}

}  // namespace gputally
