#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include "base/file.h"
#include "commands/commands.h"
#include "control/client.h"
#include "control/health_service.h"

namespace gputally {
namespace {

// By Verdict::Kind.
constexpr int kStatuses[] = {0, 1, 2};
constexpr int kNagiosStatuses[] = {0, 2, 3};

constexpr suseconds_t kPatienceMicroseconds = 900'000;

template <int kStatus>
void GiveUp(int /*signal*/) {
  WriteAll(STDOUT_FILENO, "cannot tell: the daemon does not answer\n");
  _exit(kStatus);
}

// One timer covers all that can block: the configuration file, connecting, and a frozen daemon.
void SetTimer(suseconds_t microseconds) {
  const itimerval timer{.it_value = {.tv_usec = microseconds}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

std::string AskForLine(const std::function<Settings()>& load, const std::string& gpu) {
  try {
    std::vector<std::string> request = {"check"};
    if (!gpu.empty()) request.push_back(gpu);
    return ControlClient(load().control.socket).Ask(request);
  } catch (const DaemonGone& error) {
    return CheckLine({.why = std::string("no daemon: ") + error.what()});
  } catch (const std::exception& error) {
    return CheckLine({.why = error.what()});
  }
}

}  // namespace

int Check(const std::function<Settings()>& load, const std::string& gpu, bool nagios) {
  constexpr auto kCannotTell = static_cast<size_t>(Verdict::Kind::kCannotTell);
  std::signal(SIGALRM,
              nagios ? GiveUp<kNagiosStatuses[kCannotTell]> : GiveUp<kStatuses[kCannotTell]>);
  SetTimer(kPatienceMicroseconds);
  const std::string line = AskForLine(load, gpu);
  SetTimer(0);
  WriteAll(STDOUT_FILENO, line + '\n');

  const auto* word = std::ranges::find(kVerdictWords, line.substr(0, line.find(':')));
  const size_t kind = std::min<size_t>(word - std::begin(kVerdictWords), kCannotTell);
  return nagios ? kNagiosStatuses[kind] : kStatuses[kind];
}

}  // namespace gputally
