#include "daemon/publisher.h"

#include "control/health_service.h"
#include "metrics/text_format.h"
#include "model/health/verdict.h"

namespace gputally {
namespace {

constexpr char kMetricsType[] = "text/plain; version=0.0.4; charset=utf-8";
constexpr char kStalled[] = "gputally's main loop has stalled";
constexpr Duration kStallTime = std::chrono::seconds(30);
constexpr Duration kMaxRenderGap = std::chrono::seconds(1);

// A page goes on being rendered this long after it was last asked for.
constexpr Duration kWantedFor = std::chrono::minutes(10);
// A disk that blocks can hold up the page before, and then this one.
constexpr Duration kFirstPageTimeout = 3 * OwnerCounterFile::kWriteTimeout;

Response VerdictResponse(const Verdict& verdict) {
  return TextResponse(verdict.kind == Verdict::Kind::kUnfit ? 503 : 200, CheckLine(verdict));
}

}  // namespace

Publisher::Publisher(EventLoop& loop, const Settings& settings, std::function<Snapshot()> snapshot,
                     OwnerCounterFile& counters, std::function<void()> on_ready)
    : loop_(loop),
      post_(loop.Poster()),
      snapshot_(std::move(snapshot)),
      counters_(counters),
      on_ready_(std::move(on_ready)),
      catalog_(settings.compat.dcgm),
      max_age_(settings.collect.interval + std::max(settings.collect.timeout, kStallTime)),
      timer_(loop, [this] { Render(); }) {
  metrics_[1].asked = loop_.now();
  Render();
}

void Publisher::AddRoutesTo(Router& router) {
  router.Add("/metrics", [this](const HttpRequest& request) {
    std::optional<Response> page = Await(metrics_.at(request.trusted));
    return page ? std::move(*page) : TextResponse(503, kStalled);
  });
  router.Add("/-/check", [this](const HttpRequest& request) {
    std::optional<Response> page = Await(verdicts_.at(request.trusted));
    return page ? std::move(*page) : VerdictResponse({.why = kStalled});
  });
  router.Add("/-/healthy", [this](const HttpRequest&) {
    const std::scoped_lock lock(mutex_);
    return HasStalled() ? TextResponse(503, kStalled) : TextResponse(200, "healthy");
  });
  router.Add("/-/ready", [this](const HttpRequest&) {
    const std::scoped_lock lock(mutex_);
    return ready_ ? TextResponse(200, "ready") : TextResponse(503, "starting");
  });
}

bool Publisher::IsWanted(const Page& page) {
  const std::scoped_lock lock(mutex_);
  return page.asked && loop_.now() - *page.asked < kWantedFor;
}

void Publisher::Render() {
  timer_.Cancel();
  const Snapshot snapshot = snapshot_();
  const Node& node = snapshot.node;
  std::optional<Node> redacted;
  if (IsWanted(metrics_[0]) || IsWanted(verdicts_[0])) redacted = node.For(Audience::Strangers());
  const ByTrust<const Node*> nodes = {redacted ? &*redacted : nullptr, &node};

  // The page before this one may still wait for the disk.
  outdated_ = counters_.busy();
  ByTrust<std::optional<Response>> metrics;
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::optional<Response> verdict;
    if (nodes[i] != nullptr)
      verdict = VerdictResponse(
          JudgeWithWeak(nodes[i]->devices(), snapshot.ready, nullptr, /*is_strict=*/false));
    if (nodes[i] != nullptr && !outdated_ && IsWanted(metrics_[i]))
      metrics[i] = {200, MakeDocument(kMetricsType, RenderText(catalog_, *nodes[i]))};
    const std::scoped_lock lock(mutex_);
    verdicts_[i].response = std::move(verdict);
  }
  published_.notify_all();
  if (outdated_) return;

  counters_.WriteThen(node.accounting().books(),
                      [this, metrics = std::move(metrics), time = node.now(),
                       ready = snapshot.ready, waiting = std::exchange(after_publishing_, {})] {
                        Publish(metrics, time, ready);
                        for (const EventLoop::Task& then : waiting) then();
                      });
  // Spend at most a third of the time on rendering. Otherwise the loop falls behind the driver
  // child's reports, and serves old readings as new.
  min_render_gap_ =
      std::min(2 * std::chrono::ceil<Duration>(loop_.now() - node.now()), kMaxRenderGap);
}

void Publisher::AfterPublishing(EventLoop::Task then) {
  after_publishing_.push_back(std::move(then));
  RenderWithin({});
}

void Publisher::Publish(ByTrust<std::optional<Response>> metrics, Time rendered, bool ready) {
  std::unique_lock lock(mutex_);
  for (size_t i = 0; i < metrics.size(); ++i) metrics_[i].response.swap(metrics[i]);
  rendered_ = rendered;
  const bool was_ready = std::exchange(ready_, ready);
  lock.unlock();
  published_.notify_all();
  if (outdated_) RenderWithin({});
  if (ready && !was_ready) on_ready_();
}

std::optional<Response> Publisher::Await(Page& page) {
  std::unique_lock lock(mutex_);
  page.asked = loop_.now();
  if (HasStalled()) return std::nullopt;
  if (!page.response) {
    post_([this] { RenderWithin({}); });
    published_.wait_for(lock, kFirstPageTimeout, [&] { return page.response.has_value(); });
  }
  return page.response;
}

}  // namespace gputally
