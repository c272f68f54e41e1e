#pragma once

#include <functional>
#include <optional>
#include <string>

#include "control/lease_file.h"
#include "loop/background_writer.h"

namespace gputally {

// Keeps the lease file current, and logs when it cannot.
class LeaseWriter {
 public:
  // `records` gives what the file should hold now; nothing while it is another daemon's.
  LeaseWriter(EventLoop& loop, std::string path,
              std::function<std::optional<LeaseRecords>()> records);

  // Call when the records have changed.
  void Write() { writer_.Write(); }
  // Calls `then` once all changes so far are in the file; or once writing has failed, or has taken
  // a second, since jobs must start even on a sick disk. Calls keep their order.
  void AfterWriting(EventLoop::Task then);

  const std::string& path() const { return path_; }
  bool current() const { return writer_.current(); }

 private:
  void LogResult(const std::string& failure);

  std::string path_;
  bool failing_ = false;
  BackgroundWriter writer_;
};

}  // namespace gputally
