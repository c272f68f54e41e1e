#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "loop/event_loop.h"
#include "model/node.h"
#include "store/store.h"
#include "supervisor/event_log.h"
#include "supervisor/source_runner.h"

namespace gputally {

// Ties the devices to the store: it brings back what was remembered, and stores what changes.
class HealthKeeper {
 public:
  struct Events {
    std::vector<Event> events;
    bool from_store = false;  // Else they are only the latest of this run.
  };

  // `store` is null if nothing is to be kept.
  HealthKeeper(EventLoop& loop, Node& node, Store* store);

  void Recall(const HealthRecord& record);

  // The source `state`; nothing if state.directory is empty.
  std::optional<SourceRow> Row(Duration pace) const;

  void Take(std::vector<Event> events);
  // A change of the energy counters alone is stored only with `counters_too`, or once one has
  // doubled. An idle node thus writes next to nothing, and a reset is still seen after kill -9.
  void SaveIfChanged(bool counters_too = false);

  // Both call back on the loop, within two seconds however sick the disk is. `failure` is empty
  // if all is stored, or nothing is meant to be.
  void AfterSaving(std::function<void(const std::string& failure)> then);
  void FindEvents(const EventQuery& query, std::function<void(Events)> then);

 private:
  // Returns a function for any thread. `then` gets what that is called with, or `otherwise` if it
  // is not called in time.
  template <typename Answer>
  std::function<void(Answer)> InTime(Answer otherwise, std::function<void(Answer)> then);

  EventLoop& loop_;
  Node& node_;
  Store* store_;
  std::optional<HealthRecord> saved_;  // Nothing until the store has been opened.
  std::vector<Event> unsaved_;
  std::deque<Event> latest_;
  EventLog log_;
  std::map<uint64_t, EventLoop::Timer> deadlines_;
  uint64_t questions_ = 0;
  EventLoop::Timer save_;
};

}  // namespace gputally
