#include "base/process_handle.h"

#include <poll.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <tuple>

namespace gputally {
namespace {

// RHEL 8's headers, with which releases are built, lack SYS_pidfd_open.
constexpr long kPidfdOpen = 434;
constexpr timespec kTick = {.tv_nsec = 200'000'000};

bool IsGone(int pid) { return kill(pid, 0) != 0 && errno == ESRCH; }

}  // namespace

ProcessHandle::ProcessHandle(int pid) : fd_(static_cast<int>(syscall(kPidfdOpen, pid, 0))) {
  // The unit's sandbox answers EPERM to a call that its systemd does not know.
  if (fd_ || (errno != ENOSYS && errno != EPERM) || IsGone(pid)) return;
  fd_ = UniqueFd(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
  const itimerspec ticks{.it_interval = kTick, .it_value = kTick};
  if (fd_) timerfd_settime(fd(), 0, &ticks, nullptr);
  polled_pid_ = pid;
}

bool ProcessHandle::HasEnded() const {
  if (!is_polled()) {
    pollfd end{.fd = fd(), .events = POLLIN};
    return poll(&end, 1, 0) > 0;
  }
  uint64_t ticks = 0;
  std::ignore = read(fd(), &ticks, sizeof ticks);
  siginfo_t child{};
  const bool is_child = waitid(P_PID, polled_pid_, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
  return is_child ? child.si_pid != 0 : IsGone(polled_pid_);
}

}  // namespace gputally
