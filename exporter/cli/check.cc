#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include "base/file.h"
#include "cli/commands.h"
#include "control/client.h"
#include "control/protocol.h"
#include "record/json.h"

namespace gputally {
namespace {

// By Verdict::Kind.
constexpr int kStatuses[] = {0, 1, 2};
constexpr int kNagiosStatuses[] = {0, 2, 3};

constexpr suseconds_t kTimeoutMicroseconds = 900'000;

template <int kStatus, bool kJson>
void GiveUp(int /*signal*/) {
  WriteAll(STDOUT_FILENO, kJson ? R"({"verdict":"cannot tell","why":"the daemon does not answer"})"
                                  "\n"
                                : "cannot tell: the daemon does not answer\n");
  _exit(kStatus);
}

// One timer covers all that can block: the configuration file, connecting, and a frozen daemon.
void SetTimer(suseconds_t microseconds) {
  const itimerval timer{.it_value = {.tv_usec = microseconds}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

Verdict AskForVerdict(const std::function<Settings()>& load, const CheckOptions& options) {
  try {
    std::vector<std::string> request = {"check"};
    if (!options.gpu.empty()) request.push_back(options.gpu);
    if (options.strict) request.emplace_back("strict");
    return ParseCheckLine(ControlClient(load().control.socket).Ask(request));
  } catch (const DaemonGone& error) {
    return {.why = std::string("no daemon: ") + error.what()};
  } catch (const std::exception& error) {
    return {.why = error.what()};
  }
}

}  // namespace

int Check(const std::function<Settings()>& load, const CheckOptions& options) {
  constexpr auto kCannotTell = static_cast<size_t>(Verdict::Kind::kCannotTell);
  std::signal(SIGALRM, options.nagios ? GiveUp<kNagiosStatuses[kCannotTell], false>
                       : options.json ? GiveUp<kStatuses[kCannotTell], true>
                                      : GiveUp<kStatuses[kCannotTell], false>);
  SetTimer(kTimeoutMicroseconds);
  const Verdict verdict = AskForVerdict(load, options);
  SetTimer(0);
  const auto kind = static_cast<size_t>(verdict.kind);
  WriteAll(STDOUT_FILENO,
           (options.json ? JsonText({{"verdict", kVerdictWords[kind]}, {"why", verdict.why}})
                         : CheckLine(verdict)) +
               '\n');
  return options.nagios ? kNagiosStatuses[kind] : kStatuses[kind];
}

}  // namespace gputally
