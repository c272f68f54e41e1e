#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <ostream>
#include <string>
#include <thread>
#include <vector>

#include "base/unique_fd.h"
#include "support/eventually.h"

namespace gputally {

struct Command {
  std::vector<std::string> args;  // The first is a path, or a name on the PATH.
  // "NAME=value" sets a variable and "NAME" removes it. The rest is inherited, except GPUTALLY_*,
  // CUDA_VISIBLE_DEVICES, XDG_RUNTIME_DIR and what systemd passes to a service.
  std::vector<std::string> env;
  std::optional<uid_t> uid;  // Also the group. Needs root.
  std::string input;
  std::string directory;
  std::optional<int> stderr_fd;  // Takes its stderr, in place of Process::err.
};

// A child in a process group of its own, with its output captured. The group is killed when this
// is destroyed first, and the child when the test program dies.
class Process {
 public:
  // Throws std::runtime_error if there is no such program.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  void Signal(int signal) const;

  // The exit status, or 128 plus the signal that ended it; nothing if it still runs.
  std::optional<int> Wait(std::chrono::milliseconds patience = kPatience);
  bool Running() { return !Wait(std::chrono::milliseconds(0)); }

  // All that it has written so far. Any thread may call these.
  std::string out() const;
  std::string err() const;

 private:
  UniqueFd out_;
  UniqueFd err_;
  pid_t pid_ = -1;
  std::optional<int> status_;
  std::thread parent_;
};

struct Outcome {
  int status = -1;  // As Process::Wait; -1 if it had to be killed.
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

Outcome RunCommand(const Command& command, std::chrono::milliseconds patience = kPatience);

// The path of a program on the PATH.
std::optional<std::string> FindProgram(const std::string& name);

}  // namespace gputally
