#include "loop/child_process.h"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <system_error>

#include "base/log.h"

namespace gputally {
namespace {

constexpr Duration kGrace = std::chrono::milliseconds(500);
constexpr int kCannotExecute = 127;

[[noreturn]] void ThrowErrno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

// Runs between fork and exec, so it makes system calls only.
[[noreturn]] void ExecInChild(const char* path, char* const* argv, char* const* environment,
                              int socket, int errors, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // In a group of its own, a terminal's Ctrl-C reaches it only through its parent.
  setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(socket, STDIN_FILENO);
  dup2(socket, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);  // glibc 2.28 has no wrapper.
  execve(path, argv, environment);
  _exit(kCannotExecute);
}

std::string DescribeExit(int status) {
  if (WIFSIGNALED(status))
    return fmt::format("was ended by a signal ({})", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) == kCannotExecute) return "could not be executed";
  if (WEXITSTATUS(status) == 0) return {};
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace

ChildProcess::ChildProcess(EventLoop& loop, const Launch& launch, OnOutput on_output,
                           OnExit on_exit)
    : on_output_(std::move(on_output)),
      on_exit_(std::move(on_exit)),
      stderr_(loop, launch.name),
      escalation_(loop, [this] { Escalate(); }) {
  if (access(launch.path.c_str(), X_OK) != 0) ThrowErrno(launch.path);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) ThrowErrno("socketpair");
  socket_ = UniqueFd(ends[0]);
  const UniqueFd far_end(ends[1]);
  Send(launch.input);

  char* const argv[] = {const_cast<char*>(launch.name.c_str()), nullptr};
  const UniqueFd errors = stderr_.TakeWriteEnd();
  const std::string journal_prefix = std::string(log::kJournalVariable) + "=";
  std::string journal = journal_prefix + log::StreamId(errors.get());
  std::vector<char*> environment;
  environment.reserve(launch.environment.size() + 2);
  environment.push_back(journal.data());
  for (const std::string& variable : launch.environment) {
    if (variable.starts_with(journal_prefix)) continue;
    environment.push_back(const_cast<char*>(variable.c_str()));
  }
  environment.push_back(nullptr);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ == 0) {
    ExecInChild(launch.path.c_str(), argv, environment.data(), far_end.get(), errors.get(), parent);
  }
  if (pid_ < 0) ThrowErrno("fork");

  process_ = ProcessHandle(pid_);
  if (!process_) {
    const int error = errno;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
    throw std::system_error(error, std::generic_category(), "cannot follow the child");
  }
  log::Debug("started {} as process {}", launch.name, pid_);
  output_watch_.emplace(loop, socket_.get(), EPOLLIN, [this](uint32_t) { ReadOutput(); });
  exit_watch_.emplace(loop, process_.fd(), EPOLLIN, [this](uint32_t) {
    if (process_.HasEnded()) Reap();
  });
}

ChildProcess::~ChildProcess() {
  if (exit_watch_) kill(pid_, SIGKILL);
}

void ChildProcess::Send(std::string_view bytes) {
  send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

void ChildProcess::Stop() {
  if (std::exchange(stopping_, true)) return;
  output_watch_.reset();
  socket_ = {};
  escalation_.After(kGrace);
}

bool ChildProcess::ReadOutput() {
  if (!output_watch_) return false;
  char buffer[65536];
  const ssize_t length = recv(socket_.get(), buffer, sizeof buffer, MSG_DONTWAIT);
  if (length > 0) {
    on_output_({buffer, static_cast<size_t>(length)});
  } else if (length == 0 || errno != EAGAIN) {
    output_watch_.reset();
  }
  return length > 0;
}

void ChildProcess::Escalate() {
  kill(-pid_, terminated_ ? SIGKILL : SIGTERM);
  if (!std::exchange(terminated_, true)) escalation_.After(kGrace);
}

void ChildProcess::Reap() {
  while (ReadOutput()) {
  }
  // Kill what it started before reaping it: afterwards, another process could have its group's id.
  kill(-pid_, SIGKILL);
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) == 0) return;
  stderr_.Finish();
  log::Debug("process {} has ended", pid_);
  exit_watch_.reset();
  escalation_.Cancel();
  const OnExit on_exit = std::move(on_exit_);
  on_exit(DescribeExit(status));
}

std::string BesideThisBinary(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(name);
}

std::vector<std::string> Environment(std::string_view without) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.substr(0, variable.find('=')) != without) variables.emplace_back(variable);
  }
  return variables;
}

}  // namespace gputally
