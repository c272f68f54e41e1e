#include "record/event_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <ranges>
#include <tuple>

#include "base/dates.h"
#include "base/text.h"
#include "base/units.h"
#include "model/health/xid.h"

namespace gputally {
namespace {

// After a longer quiet time, the same Xid gets a new line.
constexpr Duration kLongestGapInRun = std::chrono::hours(1);

enum EventClass { kNoXid, kHardwareXid, kHarmlessXid, kSwitchXid };

EventClass ClassOf(const Event& event) {
  if (event.kind == NameOf(EventKind::kSxid)) return kSwitchXid;
  if (event.kind != NameOf(EventKind::kXid)) return kNoXid;
  return MeaningOf(event.code).cause == XidCause::kHardware ? kHardwareXid : kHarmlessXid;
}

}  // namespace

void Keys(JsonKeys& json, ListedEvent& event) {
  json.OnlyIf(!event.node.empty(), "node", event.node);
  Keys(json, static_cast<Event&>(event));
  json.OnlyIf(event.count > 1, "count", event.count);
  json.OnlyIf(event.count > 1, "last_timestamp_seconds", event.last);
}

bool EventList::Reaches(size_t limit) const {
  std::array<size_t, 4> lines{};
  for (const Event& event : events) ++lines.at(ClassOf(event));
  return std::ranges::max(lines) >= limit;
}

std::string EventList::Lines() const {
  if (events.empty()) return from_store ? "No events.\n" : "No events since the daemon started.\n";
  std::string text;
  for (auto [event, gpus] : GroupAcrossGpus(events)) {
    if (gpus.size() > 1) {
      event.text = fmt::format("GPU {}: {}", fmt::join(gpus, ","), event.text);
      event.gpu.reset();
    }
    text += fmt::format("{}  {}{}{}\n", FormatLocalTime(event.time), event.node,
                        event.node.empty() ? "" : "  ", Printable(EventText(event), 4000));
  }
  return text;
}

bool EventLister::ByLikeness::operator()(size_t a, size_t b) const {
  const auto likeness = [this](size_t index) {
    const Event& event = lines[index].event;
    return std::tie(event.code, event.gpu, event.kind, event.uuid, event.pci_address, event.text,
                    event.owners);
  };
  return likeness(a) < likeness(b);
}

bool EventLister::Wants(const Event& event) const {
  const EventClass of = ClassOf(event);
  if (!query_.Matches(event) || (of != kNoXid && !query_.with_xids)) return false;
  const ClassState& state = classes_.at(of);
  return state.lines < query_.limit ||
         (of != kNoXid && state.oldest - event.time <= kLongestGapInRun);
}

void EventLister::Add(Event event) {
  if (!Wants(event)) return;
  std::optional<Event> shown = query_.audience.Shown(std::move(event));
  if (!shown) return;
  event = std::move(*shown);
  const EventClass of = ClassOf(event);
  ClassState& state = classes_.at(of);
  const WallTime time = event.time;
  // An Xid that comes back after a cure is news.
  if (of == kNoXid && event.kind != NameOf(EventKind::kFault)) {
    std::erase_if(open_runs_,
                  [&](size_t run) { return !event.gpu || lines_[run].event.gpu == event.gpu; });
  }
  const size_t index = lines_.size();
  lines_.push_back({{std::move(event), 1, time}, ++added_});

  const auto run = open_runs_.find(index);
  if (run != open_runs_.end() && lines_[*run].event.time - time <= kLongestGapInRun) {
    Line& line = lines_[*run];
    line.event.time = state.oldest = time;
    line.position = added_;
    ++line.event.count;
    return lines_.pop_back();
  }
  if (run != open_runs_.end()) open_runs_.erase(run);
  if (state.lines == query_.limit) return lines_.pop_back();
  state = {state.lines + 1, time};
  if (of != kNoXid) open_runs_.insert(index);
}

std::vector<ListedEvent> EventLister::Finish() && {
  std::ranges::sort(lines_, std::greater(), &Line::position);
  std::vector<ListedEvent> events;
  events.reserve(lines_.size());
  for (Line& line : lines_) {
    ListedEvent& event = events.emplace_back(std::move(line.event));
    if (event.count == 1) continue;
    if (event.text.ends_with('.')) event.text.pop_back();
    // Not every Xid of a flood is stored.
    event.text += fmt::format(" (at least {} times in {})", event.count,
                              FormatAge(Seconds(event.last - event.time)));
  }
  return events;
}

std::vector<EventGroup> GroupAcrossGpus(const std::vector<ListedEvent>& events) {
  constexpr Duration kAtOnce = std::chrono::seconds(2);
  std::vector<EventGroup> groups;
  for (const ListedEvent& event : events) {
    EventGroup* last = groups.empty() ? nullptr : &groups.back();
    if (last == nullptr || !event.gpu || last->gpus.empty() ||
        std::tie(last->event.node, last->event.text) != std::tie(event.node, event.text) ||
        event.time - last->event.time > kAtOnce || std::ranges::count(last->gpus, *event.gpu) > 0) {
      groups.push_back({event, event.gpu ? std::vector{*event.gpu} : std::vector<int>()});
      continue;
    }
    last->gpus.insert(std::ranges::upper_bound(last->gpus, *event.gpu), *event.gpu);
    for (const Owner& owner : event.owners) {
      if (std::ranges::count(last->event.owners, owner) == 0) last->event.owners.push_back(owner);
    }
  }
  return groups;
}

EventList MergeEvents(const FromNodes<EventList>& parts) {
  std::set<std::tuple<WallTime, std::string, std::string>> seen;
  std::multimap<WallTime, ListedEvent> by_time;  // Those of one instant keep their order.
  for (const auto& [node, list] : parts) {
    for (const ListedEvent& event : list.events) {
      if (seen.emplace(event.time, event.uuid, event.text).second)
        by_time.emplace(event.time, event)->second.node = node;
    }
  }
  EventList merged;
  for (auto& [time, event] : by_time) merged.events.push_back(std::move(event));
  return merged;
}

std::vector<ListedEvent> ListEvents(const std::deque<Event>& events, const EventListQuery& query) {
  EventLister lister(query);
  for (const Event& event : events | std::views::reverse) lister.Add(event);
  return std::move(lister).Finish();
}

}  // namespace gputally
