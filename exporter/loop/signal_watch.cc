#include "loop/signal_watch.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

namespace gputally {
namespace {

sigset_t MaskSignals(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(how, &signals, nullptr);
  return signals;
}

UniqueFd CatchSignals() {
  const sigset_t signals = MaskSignals(SIG_BLOCK);
  UniqueFd fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) throw std::system_error(errno, std::generic_category(), "signalfd");
  return fd;
}

}  // namespace

SignalWatch::SignalWatch(EventLoop& loop, std::function<void(int signal)> callback)
    : signals_(CatchSignals()),
      watch_(loop, signals_.get(), EPOLLIN, [this, callback = std::move(callback)](uint32_t) {
        signalfd_siginfo signal{};
        if (read(signals_.get(), &signal, sizeof signal) == sizeof signal)
          callback(static_cast<int>(signal.ssi_signo));
      }) {}

void SignalWatch::Release() { MaskSignals(SIG_UNBLOCK); }

}  // namespace gputally
