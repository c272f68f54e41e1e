#include "daemon/serve.h"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <functional>

#include "base/log.h"
#include "base/version.h"
#include "control/control_socket.h"
#include "daemon/api.h"
#include "daemon/page_publisher.h"
#include "daemon/publisher.h"
#include "daemon/router.h"
#include "daemon/service_manager.h"
#include "http/server.h"
#include "loop/signal_watch.h"
#include "sources/host/host.h"
#include "store/store_client.h"
#include "supervisor/options.h"
#include "supervisor/supervisor.h"

namespace gputally {
namespace {

// Long enough for a burst of scheduler calls to cost one render.
constexpr Duration kControlRenderDelay = std::chrono::milliseconds(400);
// Long enough for all GPUs to report.
constexpr Duration kCollectRenderDelay = std::chrono::milliseconds(100);

constexpr Duration kLastReportsTimeout = std::chrono::milliseconds(500);
constexpr Duration kShutDownTimeout = std::chrono::seconds(3);

// Each connection and each lease takes a descriptor, and their limits add up to more than 1024.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 16384));
  setrlimit(RLIMIT_NOFILE, &limit);
}

StoreClient::Options StoreOptionsFor(const Settings& settings, const Calendar& calendar) {
  const Settings::State& state = settings.state;
  return {.store = {state.directory, state.retain, state.max_size, ReadBootId(settings.path.procfs),
                    settings.owners.are_private(), calendar},
          .interval = settings.collect.interval,
          .check_pace = DriverOptionsFor(settings).SlowPace(),
          .timeout = std::min<Duration>(settings.collect.timeout, std::chrono::seconds(30))};
}

class Daemon {
 public:
  Daemon(const Settings& settings, const Calendar& calendar)
      : signal_watch_(loop_, [this](int signal) { OnSignal(signal); }),
        render_delay_(std::min(kCollectRenderDelay, settings.collect.interval / 4)),
        node_(NodeOptionsFor(settings)),
        store_(loop_, node_, StoreOptionsFor(settings, calendar),
               [this] { supervisor_.OnChange(); }),
        supervisor_(
            loop_, node_, settings,
            [this](std::vector<Event> events) { store_.Take(std::move(events)); },
            [this] { OnCollected(); }),
        publisher_(
            loop_, settings,
            [this] { return Publisher::Snapshot{supervisor_.Snapshot(), supervisor_.ready()}; },
            store_.counters(), [] { NotifyServiceManager("READY=1"); }),
        pages_(loop_, supervisor_, store_, settings.collect.interval, calendar),
        api_(loop_, supervisor_, store_),
        watchdog_(loop_, [this] { FeedWatchdog(); }) {
    publisher_.AddRoutesTo(router_);
    pages_.AddRoutesTo(router_);
    api_.AddRoutesTo(router_);
    http_.emplace(HttpOptionsFor(settings), std::bind_front(&Router::Respond, &router_));
    control_.emplace(
        loop_, supervisor_, store_, settings,
        Publishers{.on_change = [this] { publisher_.RenderWithin(kControlRenderDelay); },
                   .republish =
                       [this](EventLoop::Task then) {
                         pages_.Reset();
                         publisher_.AfterPublishing(std::move(then));
                       }});
    log::Info("gputally {} listening on {}", Version(), http_->url());
    FeedWatchdog();
  }

  void Run() {
    loop_.RunUntil([this] { return stopping_; });
    NotifyServiceManager("STOPPING=1");
    api_.Close();
    control_->ShutDown();
    if (store_.WhyNoRecord().empty())
      supervisor_.AwaitLastReports(loop_.now() + kLastReportsTimeout);
    supervisor_.Stop();
    const Time deadline = loop_.now() + kShutDownTimeout;
    store_.ShutDown(deadline);
    loop_.RunUntil([this] { return !supervisor_.has_children(); }, deadline);
  }

 private:
  void OnCollected() {
    if (control_) control_->OnCollected();
    if (!supervisor_.ready() || std::exchange(announced_, true)) {
      publisher_.RenderWithin(render_delay_);
      return;
    }
    publisher_.Render();
  }

  void OnSignal(int signal) {
    if (signal == SIGHUP) {
      log::Info("SIGHUP is ignored: restart gputally to apply a new configuration");
    } else {
      stopping_ = true;
    }
  }

  // It shows that the loop turns. A sick driver is no reason to restart the daemon.
  void FeedWatchdog() {
    const std::optional<Duration> period = WatchdogPeriod();
    if (!period) return;
    NotifyServiceManager("WATCHDOG=1");
    watchdog_.After(*period / 3);
  }

  EventLoop loop_;
  SignalWatch signal_watch_;
  Duration render_delay_;
  bool announced_ = false;
  bool stopping_ = false;
  Node node_;
  StoreClient store_;
  Supervisor supervisor_;
  Publisher publisher_;
  PagePublisher pages_;
  Api api_;
  Router router_;
  std::optional<HttpServer> http_;
  std::optional<ControlSocket> control_;
  EventLoop::Timer watchdog_;
};

}  // namespace

void Serve(const Settings& settings) {
  const Calendar calendar = CalendarFor(settings);
  const log::InBackground background_log;
  RaiseDescriptorLimit();
  // A write past RLIMIT_FSIZE then fails, as on a full disk.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  if (settings.owners.are_private()) umask(077);
  try {
    Daemon(settings, calendar).Run();
  } catch (...) {
    // The caller prints the reason. If stderr blocks, a signal must still end the process.
    SignalWatch::Release();
    throw;
  }
}

}  // namespace gputally
