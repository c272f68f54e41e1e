#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/accounting/usage_record.h"
#include "model/devices/event.h"
#include "model/devices/health_record.h"

namespace gputally {

struct StoreOptions {
  std::string directory;  // If it cannot be written, $XDG_STATE_HOME/gputally is used.
  Duration retain{0};     // For both limits, 0 is none.
  uint64_t max_bytes = 0;
};

// What a starting daemon finds.
struct StoreContents {
  HealthRecord health;
  StoredUsage usage;
  std::vector<Event> fault_events;  // Those with which the standing faults began.
  std::string directory;            // The one in use, which this daemon has now locked.
  bool taken_over = false;  // From another daemon, which has been billing while this one waited.
};

// The database that outlives the daemon. One thread of its own does all that touches the disk, and
// makes every callback. Only Check waits for that thread. While the store is unusable it keeps
// trying, and holds the latest record and a bounded queue of events. A Flush or Events that cannot
// be queued (there is no thread, or too many wait) is answered at once, on the caller's thread. No
// callback is made once the destructor has returned. Thread-safe.
class Store {
 public:
  // `on_open` gets what was stored, once, when the database has first been opened and locked.
  Store(StoreOptions options, std::function<void(StoreContents)> on_open);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  // Gives the thread a second to write what is left and to let go of the database.
  ~Store();

  // Stores both in one transaction. `record` replaces the stored one, so give it only after
  // `on_open`, and with what that brought merged in.
  void Save(std::optional<HealthRecord> record, std::vector<Event> events);
  // Calls back once the batch is that durable. A commit gets as many tries as it takes; a draft
  // gets one, and may be answered with false. Give the first after `on_open`, and each later one
  // after the callback for the one before.
  void SaveUsage(UsageBatch batch, Durability durability, std::function<void(bool written)> done);
  // Calls back when all that was saved so far is on the disk, or with the reason that it is not.
  void Flush(std::function<void(std::string failure)> done);
  // Calls back with the events, oldest first; or with nothing if the store is unusable.
  void Events(EventQuery query, std::function<void(std::optional<std::vector<Event>>)> done);

  // A function for another thread to call, which may outlive the store. It waits for the store's
  // thread, for ever if the disk blocks, and throws std::runtime_error while the store is unusable.
  std::function<void()> Check() const;

 private:
  class Worker;

  std::shared_ptr<Worker> worker_;
};

}  // namespace gputally
