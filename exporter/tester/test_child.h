#pragma once

#include <optional>
#include <string>
#include <vector>

#include "loop/child_process.h"
#include "loop/event_loop.h"
#include "model/boards/test_judge.h"

namespace gputally {

// One run of gputally-test, under a deadline. selftest/main.cc describes what it prints.
class TestChild {
 public:
  // `request` is the line that it reads. If it says nothing for `patience`, it has hung.
  TestChild(EventLoop& loop, const std::vector<std::string>& uuids, const std::string& request,
            Duration patience);

  // Whether it waits for its turn to copy, and whether it has that turn.
  bool waits() const { return waits_; }
  bool copies() const { return copies_; }
  void GiveTurn();

  // Ends it, and notes why the GPU was not tested.
  void GiveUp(std::string why);

  // It has nothing more to say. One that is stuck in the driver may still run.
  bool is_done() const { return is_done_; }
  bool is_running() const { return child_.has_value(); }

  TestRun& run() { return run_; }
  // By their positions in `uuids`.
  const std::vector<PeerCopy>& peer_copies() const { return peer_copies_; }

 private:
  void OnOutput(std::string_view bytes);
  void OnLine(std::string_view line);
  void OnSilence();
  void NoteBreakdown(const std::string& how);
  void Finish();

  EventLoop& loop_;
  Duration patience_;
  Time start_;
  std::string unread_;
  std::string stage_ = "first";
  bool is_ready_ = false;
  bool waits_ = false;
  bool copies_ = false;
  bool is_done_ = false;
  TestRun run_;
  std::vector<PeerCopy> peer_copies_;
  EventLoop::Timer deadline_;
  std::optional<ChildProcess> child_;
};

}  // namespace gputally
