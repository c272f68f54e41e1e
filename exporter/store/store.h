#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/log_throttle.h"
#include "loop/background_writer.h"
#include "store/writer.h"

namespace gputally {

// The loop's side of the database: it queues changes, and has a Writer write them on another
// thread. While the database is unusable it keeps trying, and holds the latest record and a bounded
// queue of events. All callbacks are made on the loop.
class Store {
 public:
  // `on_open` and `on_record` are the Writer's. `on_result` hears of each write that has ended or
  // is overdue.
  Store(EventLoop& loop, StoreOptions options, BackgroundWriter::Timing timing,
        std::function<void(StoreContents)> on_open, OffLoop::Then on_result,
        std::function<void(RecordId)> on_record = {});

  // Stores both in one transaction. `record` replaces the stored one, so give it only after
  // `on_open`, and with what that brought merged in.
  void Save(std::optional<HealthRecord> record, std::vector<Event> events);
  // Calls `done` once the usage is on the disk, however many tries that takes. Give the first after
  // `on_open`, and each later one after the `done` of the one before.
  void SaveUsage(UsageWrite usage, EventLoop::Task done);
  // Has the database checked and trimmed, though nothing has changed.
  void Check();
  // Has every page read, and the database salvaged if one is bad.
  void Verify();
  // See Writer::Erase. `then` is called however long that takes.
  void Erase(std::string user, OffLoop::Then then);

  // Makes the next write the last; it then lets go of the database.
  void Close();

  // Calls back when all that was given so far is on the disk, or with why it is not.
  void AfterWriting(OffLoop::Then then) { background_.AfterWriting(std::move(then)); }

  // Whether the latest write that has ended failed. One that blocks has not ended.
  bool failing() const { return background_.failing(); }
  // The usage that the tables may lack. `unsent` is the batch that is still growing.
  UnsavedChanges UnsavedUsage(UsageBatch unsent) const;
  const std::shared_ptr<WriterState>& writer_state() const { return writer_->state(); }

 private:
  struct Erasure {
    std::string user;
    OffLoop::Then then;  // For any thread.
  };

  std::function<void()> NextWrite();
  void OnResult(const std::string& failure);

  EventLoop& loop_;
  OffLoop::Then on_result_;
  // Shared with the thread, which a blocked disk can keep beyond this object's life.
  std::shared_ptr<std::function<void(StoreContents)>> on_open_;
  std::shared_ptr<std::function<void(RecordId)>> on_record_;
  std::shared_ptr<Writer> writer_;
  int64_t last_batch_id_;                            // As the Writer counts them.
  std::map<int64_t, UsageBatch> unwritten_batches_;  // By id, without pending ones.
  StoreChanges queued_;
  std::vector<Erasure> erasures_;
  EventLoop::Task on_usage_written_;
  size_t queued_bytes_ = 0;  // Of the events in queued_.
  size_t sent_bytes_ = 0;    // Of those that the writer has, and has not yet written.
  int64_t dropped_events_ = 0;
  LogThrottle drop_log_{1, std::chrono::hours(1)};
  bool closing_ = false;
  BackgroundWriter background_;
};

}  // namespace gputally
