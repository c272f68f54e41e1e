#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "loop/off_loop.h"
#include "model/accounting/ledger.h"
#include "store/counter_json.h"

namespace gputally {

// Lets the owners' counters go on across a restart. A restored counter must never be below a value
// that was served, or Prometheus would count all of it again. So a page is published only once its
// counters are in the file, or the file is gone.
class OwnerCounterFile {
 public:
  // How long a page waits for the disk.
  static constexpr Duration kWriteTimeout = std::chrono::seconds(1);

  OwnerCounterFile(EventLoop& loop, std::string boot_id)
      : boot_id_(std::move(boot_id)), threads_(loop, 2, 2) {}

  // Call once this daemon has locked the directory.
  void KeepIn(const std::string& directory) { path_ = CounterFileIn(directory); }
  // Calls `then` on the loop when these counters may be served: perhaps at once, and within
  // kWriteTimeout however sick the disk is. Call it again only after that.
  void WriteThen(const Ledger::Books& books, EventLoop::Task then);
  bool busy() const { return then_ != nullptr; }

 private:
  void GiveUp();
  void Finish();

  std::string boot_id_;
  std::string path_;
  std::string written_;
  // Set while a write is under way, which may never end.
  std::shared_ptr<std::atomic<bool>> abandoned_;
  EventLoop::Task then_;
  OffLoop threads_;
};

}  // namespace gputally
