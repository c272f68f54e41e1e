#include "sources/host/program.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <stdexcept>

#include "base/process_handle.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "base/units.h"

namespace gputally {
namespace {

constexpr size_t kMaxOutput = 1U << 20U;

std::string TextIn(const UniqueFd& file) {
  std::string text(std::clamp<off_t>(lseek(file.get(), 0, SEEK_END), 0, kMaxOutput), '\0');
  text.resize(std::max<ssize_t>(pread(file.get(), text.data(), text.size(), 0), 0));
  return text;
}

std::vector<char*> Pointers(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// In a process group of its own. Returns 0, or an errno value.
int Spawn(pid_t& pid, const std::vector<std::string>& arguments, std::vector<std::string> variables,
          const UniqueFd& output, const UniqueFd& errors) {
  const std::vector<std::string> given = variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    if (std::ranges::none_of(given, [&](const auto& each) { return each.starts_with(name); })) {
      variables.emplace_back(variable);
    }
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  const int error = posix_spawnp(&pid, arguments.front().c_str(), &actions, &attributes,
                                 Pointers(arguments).data(), Pointers(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

bool EndsBy(const ProcessHandle& process, Time deadline) {
  if (!process) return false;
  pollfd news{.fd = process.fd(), .events = POLLIN};
  while (!process.HasEnded()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return false;
    poll(&news, 1, static_cast<int>(left));
  }
  return true;
}

}  // namespace

std::string RunProgram(const std::vector<std::string>& arguments,
                       const std::vector<std::string>& variables, Duration limit) {
  const std::string name = Printable(arguments.front());
  const UniqueFd output(memfd_create("output", MFD_CLOEXEC));
  const UniqueFd errors(memfd_create("errors", MFD_CLOEXEC));
  pid_t pid = 0;
  if (const int error =
          output && errors ? Spawn(pid, arguments, variables, output, errors) : errno) {
    throw std::runtime_error(fmt::format("cannot run {}: {}", name, ErrorText(error)));
  }
  const bool ended = EndsBy(ProcessHandle(pid), Clock::now() + limit);
  kill(-pid, SIGKILL);
  int status = 0;
  waitpid(pid, &status, 0);
  if (!ended) {
    throw std::runtime_error(
        fmt::format("{} gave no answer within {}", name, FormatDuration(limit)));
  }
  if (status != 0) {
    throw std::runtime_error(fmt::format("{} failed: {}", name, Printable(Trim(TextIn(errors)))));
  }
  return TextIn(output);
}

}  // namespace gputally
