#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "base/workers.h"
#include "control/lease_file.h"
#include "loop/event_loop.h"

namespace gputally {

// Keeps the lease file current without making the loop wait for the disk. A write that fails is
// tried again every second.
class LeaseWriter {
 public:
  // `records` gives what the file should hold now; nothing while it is another daemon's.
  LeaseWriter(EventLoop& loop, std::string path,
              std::function<std::optional<LeaseRecords>()> records);

  // Call when the records have changed.
  void Write();
  // Calls `then` once all changes so far are in the file; or once writing has failed, or has taken
  // a second, since jobs must start even on a sick disk. Calls keep their order.
  void AfterWriting(EventLoop::Task then);

  const std::string& path() const { return path_; }
  bool current() const { return written_ == changes_; }

 private:
  void Start();
  void Finish(uint64_t changes, const std::string& failure);
  void Release(uint64_t changes);

  EventLoop& loop_;
  std::string path_;
  std::function<std::optional<LeaseRecords>()> records_;
  uint64_t changes_ = 0;
  uint64_t written_ = 0;
  bool writing_ = false;
  bool failing_ = false;
  std::deque<std::pair<uint64_t, EventLoop::Task>> waiting_;  // Each for that many changes.
  Workers worker_{1, 1};
  EventLoop::Timer start_;
  EventLoop::Timer impatience_;
};

}  // namespace gputally
