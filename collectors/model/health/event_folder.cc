#include "model/health/event_folder.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace gputally {
namespace {

constexpr Duration kFirstWait = std::chrono::minutes(1);
constexpr Duration kLongestWait = std::chrono::hours(1);
// Beyond this many, events pass as they are.
constexpr size_t kMaxRuns = 1024;

}  // namespace

std::vector<Event> EventFolder::Fold(std::vector<Event> events, Time now) {
  std::vector<Event> folded;
  const auto sum_up = [&](Run& run) {
    if (run.untold > 0) {
      Event& event = run.first ? folded[*run.first] : folded.emplace_back(run.latest);
      const int64_t times = run.untold + (run.first ? 1 : 0);
      if (times > 1) event.text += " (" + std::to_string(times) + " times)";
    }
    run.untold = 0;
    run.first.reset();
  };

  for (Event& event : events) {
    if (event.kind != NameOf(EventKind::kXid) && event.kind != NameOf(EventKind::kSxid)) {
      folded.push_back(std::move(event));
      continue;
    }
    Key key{event.uuid, event.pci_address, event.text, event.owners};
    if (const auto known = runs_.find(key); known != runs_.end()) {
      Run& run = known->second;
      // A backlog can span days, and each burst in it keeps its own date.
      if (event.time - run.latest.time <= run.wait) {
        run.latest.time = std::max(run.latest.time, event.time);
        ++run.untold;
        continue;
      }
      sum_up(run);
      runs_.erase(known);
    }
    if (runs_.size() < kMaxRuns)
      runs_.emplace(std::move(key), Run{event, 0, kFirstWait, now + kFirstWait, folded.size()});
    folded.push_back(std::move(event));
  }

  for (auto entry = runs_.begin(); entry != runs_.end();) {
    Run& run = entry->second;
    const bool is_due = now >= run.due;
    const bool has_ended = is_due && run.untold == 0;
    if (is_due || run.first) sum_up(run);
    if (is_due) {
      run.wait = std::min(2 * run.wait, kLongestWait);
      run.due = now + run.wait;
    }
    entry = has_ended ? runs_.erase(entry) : std::next(entry);
  }
  return folded;
}

void EventFolder::ForgetUser(const std::string& user) {
  for (auto& [key, run] : runs_) {
    for (Owner& owner : run.latest.owners) owner.ForgetUser(user);
  }
}

}  // namespace gputally
