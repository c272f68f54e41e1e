#include "control/lease_writer.h"

#include <stdexcept>
#include <utility>

#include "base/log.h"

namespace gputally {

LeaseWriter::LeaseWriter(EventLoop& loop, std::string path,
                         std::function<std::optional<LeaseRecords>()> records)
    : path_(std::move(path)),
      writer_(
          loop,
          {.reply_timeout = std::chrono::seconds(1),
           .overdue = std::chrono::seconds(10),
           .slowest_retry = std::chrono::seconds(1)},
          [this, records = std::move(records)] {
            return [path = path_, latest = records()] {
              if (!latest) throw std::runtime_error(path + ": the socket beside it is not ours");
              SaveLeases(path, *latest);
            };
          },
          [this](const std::string& failure) { LogResult(failure); }) {}

void LeaseWriter::AfterWriting(EventLoop::Task then) {
  writer_.AfterWriting([then = std::move(then)](const std::string&) { then(); });
}

void LeaseWriter::LogResult(const std::string& failure) {
  if (failing_ != failure.empty()) return;
  failing_ = !failing_;
  if (failing_) {
    log::Error("leases will not survive a restart: cannot write {}; trying again", failure);
  } else {
    log::Info("{} is written again", path_);
  }
}

}  // namespace gputally
