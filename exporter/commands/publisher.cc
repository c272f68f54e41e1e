#include "commands/publisher.h"

#include "control/health_service.h"
#include "metrics/text_format.h"

namespace gputally {
namespace {

constexpr char kMetricsType[] = "text/plain; version=0.0.4; charset=utf-8";
constexpr char kStalled[] = "gputally's main loop has stalled";
constexpr Duration kStallTime = std::chrono::seconds(30);
constexpr Duration kMaxRenderGap = std::chrono::seconds(1);

}  // namespace

Publisher::Publisher(EventLoop& loop, Supervisor& supervisor, const Settings& settings,
                     std::function<void()> on_ready)
    : supervisor_(supervisor),
      on_ready_(std::move(on_ready)),
      catalog_(settings.compat.dcgm),
      max_age_(settings.collect.interval + std::max(settings.collect.timeout, kStallTime)),
      timer_(loop, [this] { Render(); }),
      pages_(loop, supervisor, settings.collect.interval) {
  Render();
}

void Publisher::Render() {
  timer_.Cancel();
  // The page before this one still waits for the disk.
  outdated_ = supervisor_.counters().busy();
  const Node& node = supervisor_.Snapshot();
  {
    const std::scoped_lock lock(mutex_);
    verdict_ = Judge(node.devices(), supervisor_.ready());
  }
  if (outdated_) return;
  std::shared_ptr<const Document> metrics = MakeDocument(kMetricsType, RenderText(catalog_, node));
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
  if (outdated_) RenderWithin({});
  std::unique_lock lock(mutex_);
  metrics_.swap(metrics);
  rendered_ = rendered;
  const bool was_ready = std::exchange(ready_, ready);
  lock.unlock();
  if (ready && !was_ready) on_ready_();
}

Response Publisher::Respond(std::string_view path) {
  if (std::optional<Response> page = pages_.Respond(path)) return std::move(*page);
  const std::scoped_lock lock(mutex_);
  const bool stalled = Clock::now() - rendered_ > max_age_;
  if (path == "/metrics") return stalled ? TextResponse(503, kStalled) : Response{200, metrics_};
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
