#include "store/health_keeper.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

namespace gputally {
namespace {

constexpr size_t kEventsInMemory = 1000;

// An energy counter counts only once it has fallen or doubled. That is enough to see a reset after
// kill -9.
bool DiffersMuch(HealthRecord record, const HealthRecord& saved) {
  for (size_t i = 0; i < std::min(record.gpus.size(), saved.gpus.size()); ++i) {
    std::optional<double>& counter = record.gpus[i].energy_counter;
    const std::optional<double>& before = saved.gpus[i].energy_counter;
    if (before && counter >= before && counter < 2 * *before) counter = before;
  }
  return record != saved;
}

}  // namespace

HealthKeeper::HealthKeeper(EventLoop& loop, Node& node, Store* store)
    : loop_(loop), node_(node), store_(store) {
  if (store_) node_.ChangeDevices([](Devices& devices) { devices.AwaitRecord(); });
}

void HealthKeeper::Recall(const StoreContents& contents) {
  node_.ChangeDevices(
      [&](Devices& devices) { devices.Recall(contents.health, loop_.moment().wall); });
  for (const Event& event : contents.fault_events) node_.NoteFault(event);
  saved_ = contents.health;
}

void HealthKeeper::Take(std::vector<Event> events) {
  std::erase_if(events, [this](const Event& event) { return !log_.Take(event, loop_.now()); });
  for (const Event& event : events) Remember(event);
  if (store_ == nullptr) return;

  std::optional<HealthRecord> record;
  if (saved_) record = node_.devices().Record();
  if (record && !DiffersMuch(*record, *saved_)) record.reset();
  if (record) saved_ = record;
  if (record || !events.empty()) store_->Save(std::move(record), std::move(events));
}

void HealthKeeper::SaveExactly() {
  if (!saved_ || node_.devices().Record() == saved_) return;
  saved_ = node_.devices().Record();
  store_->Save(saved_, {});
}

void HealthKeeper::ForgetUser(const std::string& user) {
  for (Event& event : recent_) {
    for (Owner& owner : event.owners) owner.ForgetUser(user);
  }
}

void HealthKeeper::ForgetBefore(WallTime date) {
  while (!recent_.empty() && recent_.front().time < date) recent_.pop_front();
}

void HealthKeeper::Remember(Event event) {
  const auto place = std::ranges::upper_bound(recent_, event.time, {}, &Event::time);
  recent_.insert(place, std::move(event));
  if (recent_.size() <= kEventsInMemory) return;
  // The oldest of the commonest kind goes, so that a flood crowds out only itself.
  std::map<std::pair<std::string_view, int>, int> counts;
  for (const Event& each : recent_) ++counts[{each.kind, each.code}];
  recent_.erase(std::ranges::max_element(
      recent_, {}, [&](const Event& each) { return counts.at({each.kind, each.code}); }));
}

}  // namespace gputally
