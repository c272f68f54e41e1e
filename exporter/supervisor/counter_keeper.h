#pragma once

#include <memory>
#include <string>

#include "base/mapped_file.h"
#include "base/workers.h"
#include "loop/event_loop.h"
#include "model/accounting/ledger.h"

namespace gputally {

// Lets the owners' counters go on across a restart. A restored counter must never be below a value
// that was served, or Prometheus would count all of it again. So a page is published only once its
// counters are in the file, or the file is gone.
class CounterKeeper {
 public:
  CounterKeeper(EventLoop& loop, std::string boot_id, Duration patience);

  // Call once this daemon has locked the directory.
  void KeepIn(const std::string& directory);

  // Calls `then` on the loop when these counters may be served: perhaps at once, and within the
  // patience however sick the disk is. Call it again only after that.
  void Secure(const Ledger::Books& books, EventLoop::Task then);

  bool busy() const { return then_ != nullptr; }

 private:
  struct Attempt;

  void GiveUp();
  void Finish();

  EventLoop& loop_;
  std::string boot_id_;
  Duration patience_;
  std::string path_;
  std::shared_ptr<MappedFile> file_;  // Only the attempt that is under way uses it.
  std::string written_;
  std::shared_ptr<Attempt> attempt_;  // The write that is under way, which may never end.
  EventLoop::Task then_;
  EventLoop::Timer impatience_;
  Workers workers_{2, 2};
};

}  // namespace gputally
