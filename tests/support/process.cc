#include "support/process.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <system_error>

#include "base/file.h"
#include "base/text.h"

namespace gputally {
namespace {

// A file rather than a pipe, so that a talkative child never waits for a reader.
UniqueFd MemoryFile(std::string_view content = {}) {
  UniqueFd file(memfd_create("stream", MFD_CLOEXEC));
  if (!file || !WriteAll(file.get(), content) || lseek(file.get(), 0, SEEK_SET) != 0 ||
      fcntl(file.get(), F_SETFL, O_APPEND) != 0) {
    throw std::system_error(errno, std::generic_category(), "memfd");
  }
  return file;
}

std::string Content(const UniqueFd& file) {
  std::string content;
  char buffer[16384];
  while (true) {
    const ssize_t got =
        pread(file.get(), buffer, sizeof buffer, static_cast<off_t>(content.size()));
    if (got <= 0) return content;
    content.append(buffer, static_cast<size_t>(got));
  }
}

std::vector<std::string> Environment(const std::vector<std::string>& changes) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) variables.emplace_back(*entry);
  const auto remove = [&](std::string_view prefix) {
    std::erase_if(variables, [&](const std::string& entry) { return entry.starts_with(prefix); });
  };
  for (const char* prefix : {"GPUTALLY_", "CUDA_VISIBLE_DEVICES=", "XDG_RUNTIME_DIR=",
                             "NOTIFY_SOCKET=", "WATCHDOG_", "JOURNAL_STREAM="}) {
    remove(prefix);
  }
  // ThreadSanitizer would otherwise hold each child for a second at its exit.
  if (std::getenv("TSAN_OPTIONS") == nullptr)
    variables.emplace_back("TSAN_OPTIONS=atexit_sleep_ms=0");
  for (const std::string& change : changes) {
    const size_t equals = change.find('=');
    remove(change.substr(0, equals) + "=");
    if (equals != std::string::npos) variables.push_back(change);
  }
  return variables;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, so it allocates nothing.
bool PrepareChild(const Command& command, pid_t parent) {
  for (int number = 1; number < SIGSYS; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (setpgid(0, 0) != 0) return false;
  if (!command.directory.empty() && chdir(command.directory.c_str()) != 0) return false;
  if (const auto uid = command.uid) {
    if (setgroups(0, nullptr) != 0 || setgid(*uid) != 0 || setuid(*uid) != 0) return false;
  }
  // After setuid, which clears it.
  return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
}

}  // namespace

Process::Process(const Command& command) : out_(MemoryFile()), err_(MemoryFile()) {
  const std::string& name = command.args.at(0);
  const std::string path =
      name.find('/') == std::string::npos ? FindProgram(name).value_or("") : name;
  const UniqueFd program(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!program) throw std::runtime_error("there is no program " + name);
  const UniqueFd input = MemoryFile(command.input);
  std::vector<std::string> args = command.args;
  std::vector<std::string> variables = Environment(command.env);
  const std::vector<char*> argv = Pointers(args);
  const std::vector<char*> envp = Pointers(variables);

  // The parent-death signal follows the forking thread, so that one lives as long as the child.
  std::promise<pid_t> forked;
  std::future<pid_t> result = forked.get_future();
  parent_ = std::thread([&, forked = std::move(forked)]() mutable {
    const pid_t self = getpid();
    const pid_t child = fork();
    if (child == 0) {
      if (dup2(input.get(), 0) == 0 && dup2(out_.get(), 1) == 1 &&
          dup2(command.stderr_fd.value_or(err_.get()), 2) == 2 && PrepareChild(command, self)) {
        execve(path.c_str(), argv.data(), envp.data());
        // Another user may be unable to enter the directories above the program.
        fexecve(program.get(), argv.data(), envp.data());
      }
      WriteAll(2, "the test could not execute the program\n");
      _exit(127);
    }
    if (child > 0) setpgid(child, child);
    forked.set_value(child);
    siginfo_t ended;
    while (child > 0 && waitid(P_PID, child, &ended, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
  });
  pid_ = result.get();
  if (pid_ < 0) {
    parent_.join();
    throw std::runtime_error("cannot fork for " + name);
  }
}

Process::~Process() {
  if (!status_) kill(-pid_, SIGKILL);
  parent_.join();
  if (!status_) waitpid(pid_, nullptr, 0);
}

void Process::Signal(int signal) const {
  if (!status_) kill(pid_, signal);
}

std::optional<int> Process::Wait(std::chrono::milliseconds patience) {
  int status = 0;
  if (!status_ && Eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }, patience)) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_;
}

std::string Process::out() const { return Content(out_); }
std::string Process::err() const { return Content(err_); }

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nstdout: " << outcome.out
                << "\nstderr: " << outcome.err;
}

Outcome RunCommand(const Command& command, std::chrono::milliseconds patience) {
  Process process(command);
  const int status = process.Wait(patience).value_or(-1);
  return {status, process.out(), process.err()};
}

std::optional<std::string> FindProgram(const std::string& name) {
  const char* directories = std::getenv("PATH");
  for (std::string_view directory : Split(directories == nullptr ? "" : directories, ":")) {
    std::string path = std::string(directory) + "/" + name;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

}  // namespace gputally
