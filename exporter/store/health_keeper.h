#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "model/node.h"
#include "store/event_log.h"
#include "store/store.h"

namespace gputally {

// Ties the GPUs' faults and events to the store: it brings back what was remembered, and stores
// what changes.
class HealthKeeper {
 public:
  // `store` is null if nothing is to be kept.
  HealthKeeper(EventLoop& loop, Node& node, Store* store);

  void Recall(const StoreContents& contents);
  // Logs the events, and stores them together with the health record if that has changed.
  void Take(std::vector<Event> events);
  // Stores the record even if only the energy counters have grown a little. Take does not, so that
  // an idle node writes next to nothing.
  void SaveExactly();

  // Both are about the events in memory.
  void ForgetUser(const std::string& user);
  void ForgetBefore(WallTime date);

  // The latest of this run, oldest first.
  const std::deque<Event>& recent_events() const { return recent_; }

 private:
  void Remember(Event event);

  EventLoop& loop_;
  Node& node_;
  Store* store_;
  std::optional<HealthRecord> saved_;  // Nothing until the store has been opened.
  std::deque<Event> recent_;
  EventLog log_;
};

}  // namespace gputally
