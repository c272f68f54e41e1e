#include "supervisor/driver_child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <mutex>
#include <thread>

#include "base/file.h"
#include "base/log.h"
#include "sources/nvml/library.h"
#include "sources/nvml/session.h"
#include "supervisor/wire.h"

namespace gputally {
namespace {

// Empty at the end of the input.
std::string ReadLine() {
  std::string line;
  while (!line.ends_with('\n')) {
    char buffer[4096];
    const ssize_t length = read(STDIN_FILENO, buffer, sizeof buffer);
    if (length < 0 && errno == EINTR) continue;
    if (length <= 0) return {};
    line.append(buffer, length);
  }
  return line;
}

constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

// What a signal handler needs can only be global.
int reports = -1;
struct sigaction earlier_actions[NSIG];

void OnCrash(int signal) {
  const nvml::CurrentCall& call = nvml::current_call;
  if (call.function != nullptr) {
    wire::CrashBuffer buffer;
    WriteAll(reports, wire::EncodeCrash(call.gpu, call.function, buffer));
  }
  // A crash in our own code is left to whoever handled it before, such as a sanitizer.
  if (call.function == nullptr) sigaction(signal, &earlier_actions[signal], nullptr);
  raise(signal);
}

void ReportCrashes() {
  struct sigaction action{};
  action.sa_handler = OnCrash;
  action.sa_flags = SA_RESETHAND;
  for (const int signal : kCrashSignals) sigaction(signal, &action, &earlier_actions[signal]);
}

}  // namespace

// It always ends by _exit, and never calls nvmlShutdown: that, or a destructor in the library,
// can block for ever, and the kernel closes the device files anyway.
void RunDriverChild() {
  prctl(PR_SET_NAME, std::string(kDriverChildName).c_str());
  log::SetUp(log::Level::kInfo);
  // Whatever the library prints must not get among the reports.
  reports = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  dup2(STDERR_FILENO, STDOUT_FILENO);

  const std::string first_line = ReadLine();
  if (first_line.empty()) _exit(0);
  const nvml::Options options = wire::DecodeOptions(first_line);

  ReportCrashes();
  std::mutex mutex;
  const nvml::Sink sink = [&](const DriverMessage& message) {
    const std::string line = wire::Encode(message);
    const auto* driver = std::get_if<DriverReport>(&message);
    const std::scoped_lock lock(mutex);
    if (!WriteAll(reports, line)) _exit(0);
    if (driver != nullptr && driver->status != DriverStatus::kOk) _exit(0);
  };
  std::promise<void> last_call;
  const std::shared_future<void> awaited = last_call.get_future();
  try {
    std::thread([&] { nvml::RunSession(options, sink, awaited); }).detach();
  } catch (const std::system_error& error) {
    sink(DriverReport{.status = DriverStatus::kError,
                      .detail = std::string("cannot start a thread: ") + error.what()});
  }
  // A second line asks for the last reports, and the end of the input for the end.
  if (!ReadLine().empty()) {
    last_call.set_value();
    ReadLine();
  }
  _exit(0);
}

}  // namespace gputally
