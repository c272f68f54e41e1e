#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/process_handle.h"
#include "base/unique_fd.h"
#include "loop/event_loop.h"
#include "loop/stderr_relay.h"

namespace gputally {

// A child whose stdin and stdout are one socket, and whose stderr goes to the log. Nothing here
// waits for it: a process inside the driver can ignore even SIGKILL. Make it on the main thread,
// since it dies with the thread that started it.
class ChildProcess {
 public:
  struct Launch {
    std::string path;
    std::string name;  // Its argv[0].
    std::vector<std::string> environment;
    std::string input;  // 100 KiB at most.
  };
  using OnOutput = std::function<void(std::string_view bytes)>;
  // `failure` is empty after exit status 0. May destroy this object.
  using OnExit = std::function<void(const std::string& failure)>;

  // Throws std::system_error if it cannot start.
  ChildProcess(EventLoop& loop, const Launch& launch, OnOutput on_output, OnExit on_exit);
  // Kills a child that is still there.
  ~ChildProcess();

  // For a few more bytes of input. They are dropped if the child does not read.
  void Send(std::string_view bytes);
  // Closes the socket, then sends SIGTERM, then SIGKILL. No more output is passed on.
  void Stop();
  bool stopping() const { return stopping_; }

 private:
  bool ReadOutput();
  void Escalate();
  void Reap();

  OnOutput on_output_;
  OnExit on_exit_;
  StderrRelay stderr_;
  int pid_ = 0;
  UniqueFd socket_;
  ProcessHandle process_;
  std::optional<EventLoop::Watch> output_watch_;
  std::optional<EventLoop::Watch> exit_watch_;
  EventLoop::Timer escalation_;
  bool stopping_ = false;
  bool terminated_ = false;
};

// The path of a program that is installed in the same directory as this one.
std::string BesideThisBinary(const std::string& name);

// This process's environment, as "NAME=value", less one variable.
std::vector<std::string> Environment(std::string_view without = "");

}  // namespace gputally
