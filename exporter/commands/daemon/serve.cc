#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>
#include <system_error>

#include "base/log.h"
#include "base/start_up_memory.h"
#include "base/text.h"
#include "base/version.h"
#include "commands/commands.h"
#include "commands/daemon/publisher.h"
#include "commands/daemon/service_manager.h"
#include "control/limits.h"
#include "control/service.h"
#include "control/socket.h"
#include "http/server.h"
#include "supervisor/supervisor.h"

namespace gputally {
namespace {

// Long enough for a burst of scheduler calls to cost one render.
constexpr Duration kControlRenderDelay = std::chrono::milliseconds(400);
// Long enough for all GPUs to report.
constexpr Duration kCollectRenderDelay = std::chrono::milliseconds(100);

sigset_t CaughtSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  return signals;
}

// Call before any worker thread starts, so that all inherit the mask.
UniqueFd CatchSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  const sigset_t signals = CaughtSignals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  UniqueFd fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) throw std::system_error(errno, std::generic_category(), "signalfd");
  return fd;
}

// Each connection and each lease takes a descriptor, and their limits add up to more than 1024.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 16384));
  setrlimit(RLIMIT_NOFILE, &limit);
}

void LogLoweredLimits() {
  const ControlLimits limits = CurrentControlLimits();
  if (limits == ControlLimitsFor(kAmpleDescriptors)) return;
  log::Info(
      "the limit on open files leaves room for {} connections and {} leases; {} files would allow "
      "the most",
      limits.connections, limits.leases, kAmpleDescriptors);
}

void OnReady() {
  ReleaseStartUpMemory();
  NotifyServiceManager("READY=1");
}

class Daemon {
 public:
  explicit Daemon(const Settings& settings)
      : signals_(CatchSignals()),
        signal_watch_(loop_, signals_.get(), EPOLLIN, [this](uint32_t) { OnSignal(); }),
        render_delay_(std::min(kCollectRenderDelay, settings.collect.interval / 4)),
        supervisor_(loop_, settings, [this] { OnCollected(); }),
        publisher_(loop_, supervisor_, settings, OnReady),
        watchdog_(loop_, [this] { FeedWatchdog(); }) {
    const Settings::Web& web = settings.web;
    http_.emplace(HttpOptions{web.listen_address, web.allow, web.config_file},
                  [this](std::string_view path) { return publisher_.Respond(path); });
    OpenControlSocket(settings);
    log::Info("gputally {} listening on {}", Version(), http_->url());
    FeedWatchdog();
  }

  void Run() {
    loop_.RunUntil([this] { return stopping_; });
    NotifyServiceManager("STOPPING=1");
    if (control_) control_->ShutDown();
    supervisor_.ShutDown();
    publisher_.Close();
  }

 private:
  void OpenControlSocket(const Settings& settings) {
    std::vector<std::string> failures;
    for (const std::string& path : SocketPaths(settings.control.socket)) {
      try {
        control_.emplace(loop_, supervisor_, settings, path,
                         [this] { publisher_.RenderWithin(kControlRenderDelay); });
        log::Info("control socket at {}{}", path,
                  failures.empty() ? "" : " (cannot create " + failures.front() + ")");
        LogLoweredLimits();
        return;
      } catch (const std::system_error& error) {
        failures.emplace_back(error.what());
      }
    }
    if (failures.empty()) return;
    log::Warning("serving without a control socket: cannot create {}", Join(failures, ", or "));
  }

  void OnCollected() {
    if (control_) control_->OnCollected();
    if (!supervisor_.ready() || std::exchange(announced_, true)) {
      publisher_.RenderWithin(render_delay_);
      return;
    }
    publisher_.Render();
  }

  void OnSignal() {
    signalfd_siginfo signal{};
    if (read(signals_.get(), &signal, sizeof signal) != sizeof signal) return;
    if (signal.ssi_signo == SIGHUP) {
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
  UniqueFd signals_;
  EventLoop::Watch signal_watch_;
  Duration render_delay_;
  bool announced_ = false;
  bool stopping_ = false;
  Supervisor supervisor_;
  Publisher publisher_;
  std::optional<HttpServer> http_;
  std::optional<ControlService> control_;
  EventLoop::Timer watchdog_;
};

}  // namespace

void Serve(const Settings& settings) {
  const log::InBackground background_log;
  RaiseDescriptorLimit();
  try {
    Daemon(settings).Run();
  } catch (...) {
    // The caller prints the reason. If stderr blocks, a signal must still end the process.
    const sigset_t signals = CaughtSignals();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    throw;
  }
}

}  // namespace gputally
