#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <set>
#include <vector>

#include "model/audience.h"
#include "record/event.h"
#include "record/from_node.h"

namespace gputally {

// An event; or the first of a run of the same Xid or SXid, whose text then tells of the run.
struct ListedEvent : Event {
  int64_t count = 1;
  WallTime last;       // Of a run.
  std::string node{};  // Only for a cluster.
};

void Keys(JsonKeys& json, ListedEvent& event);

struct EventListQuery : EventQuery {
  bool with_xids = true;  // SXids too.
  Audience audience{};
};

struct EventList {
  std::vector<ListedEvent> events;  // Oldest first.
  bool from_store = true;           // Else they are only the latest that the daemon has in memory.

  // Whether a class of events has this many lines, so that older ones may have been left out.
  bool Reaches(size_t limit) const;
  // What `gputally events` prints.
  std::string Lines() const;
};

// Makes a list in which a flood hides nothing. Repeats are folded into one line, and the query's
// limit applies to each of four classes: harmless Xids, hardware Xids, SXids, and all other events.
// Its memory grows with the lines, and not with the events.
class EventLister {
 public:
  explicit EventLister(EventListQuery query) : query_(std::move(query)) {}
  EventLister(const EventLister&) = delete;
  EventLister& operator=(const EventLister&) = delete;

  // False if Add would ignore the event, whoever its owners are.
  bool Wants(const Event& event) const;
  // Give the newest event first.
  void Add(Event event);
  std::vector<ListedEvent> Finish() &&;

 private:
  struct Line {
    ListedEvent event;
    int64_t position;  // Of its first event, counted from the newest.
  };
  // Orders indexes of lines by all that a repeat has in common with the event before it.
  struct ByLikeness {
    const std::vector<Line>& lines;
    bool operator()(size_t a, size_t b) const;
  };
  struct ClassState {
    size_t lines = 0;
    WallTime oldest;
  };

  EventListQuery query_;
  int64_t added_ = 0;
  std::vector<Line> lines_;
  std::set<size_t, ByLikeness> open_runs_{ByLikeness{lines_}};
  std::array<ClassState, 4> classes_;
};

// The same thing on several GPUs of a node at once, such as a switch's fault on all of them.
struct EventGroup {
  ListedEvent event;  // The first, with the owners of all.
  std::vector<int> gpus;
};
std::vector<EventGroup> GroupAcrossGpus(const std::vector<ListedEvent>& events);

// Oldest first. What a copy of a store repeats is listed once.
EventList MergeEvents(const FromNodes<EventList>& parts);

// Of events that are oldest first.
std::vector<ListedEvent> ListEvents(const std::deque<Event>& events, const EventListQuery& query);

}  // namespace gputally
