#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "base/workers.h"
#include "config/settings.h"
#include "loop/event_loop.h"
#include "model/node.h"
#include "sources/nvml/options.h"

namespace gputally {

// Reads the host's files at every interval, off the loop. A source whose read fails or blocks
// loses its series, and holds up no other.
class HostPoller {
 public:
  HostPoller(EventLoop& loop, Node& node, const Settings& settings, const nvml::Options& pace,
             std::function<void()> on_change);

  // Whether every source has been read once, or has failed.
  bool settled() const;

 private:
  using Change = std::function<void(Node&)>;

  struct Source {
    std::string name;
    Duration period;
    std::function<Change()> read;  // Runs on a worker. May block or throw.
    Change forget;
    Time due;
    std::optional<Time> reading_since;
    std::string failure;
  };

  void Poll();
  void Read(Source& source);
  void Finish(Source& source, const Change& change, const std::string& failure);

  EventLoop& loop_;
  Node& node_;
  nvml::Options pace_;
  std::function<void()> on_change_;
  std::deque<Source> sources_;
  Workers workers_{4, 4};
  EventLoop::Timer timer_;
};

}  // namespace gputally
