#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "loop/event_loop.h"
#include "loop/off_loop.h"
#include "model/node.h"

namespace gputally {

// All that it takes to be a source.
struct SourceRow {
  using Change = std::function<void(Node&)>;
  struct Result {
    Change change;
    std::string failure;  // For a read that worked only in part.
    // In place of `change`, for news that the model may not be able to use. Returns why not.
    std::function<std::string(Node&)> attempt;
  };

  Source source;
  // With a pace of 0, `read` is called again as soon as it has returned, and should wait for news
  // until the next interval.
  Duration pace;
  // Runs on a thread of its own, so it may block. It must own all that it uses, and throws to fail.
  std::function<Result()> read;
  // Applied while the read fails, or is overdue.
  Change forget;
};

// Reads each source at its pace, off the loop and under a deadline. A source that fails or blocks
// holds up no other; it gets gputally_source_up 0 and one line in the log.
class SourceRunner {
 public:
  struct Timing {
    Time epoch;  // Reads start at whole intervals after it.
    Duration interval;
    Duration timeout;
  };

  SourceRunner(EventLoop& loop, Node& node, std::vector<SourceRow> rows, Timing timing,
               std::function<void()> on_change);

  // Whether every source has been read once, or has failed.
  bool heard_from_all() const;

 private:
  struct Running {
    Running(EventLoop& loop, SourceRow given) : row(std::move(given)), thread(loop, 1, 1) {}

    SourceRow row;
    Time due;
    bool reading = false;
    OffLoop thread;
  };

  void Poll();
  void Read(Running& source);
  void Finish(const SourceRow& row, const SourceRow::Result& result);

  EventLoop& loop_;
  Node& node_;
  Timing timing_;
  std::function<void()> on_change_;
  std::deque<Running> sources_;
  EventLoop::Timer timer_;
};

}  // namespace gputally
