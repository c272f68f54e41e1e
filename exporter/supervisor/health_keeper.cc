#include "supervisor/health_keeper.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "loop/now.h"

namespace gputally {
namespace {

constexpr size_t kEventsInMemory = 1000;
constexpr Duration kPatience = std::chrono::seconds(2);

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
    : loop_(loop), node_(node), store_(store), save_(loop, [this] { SaveIfChanged(); }) {
  if (store_) node_.ChangeDevices([](Devices& devices) { devices.AwaitRecord(); });
}

void HealthKeeper::Recall(const HealthRecord& record) {
  node_.ChangeDevices([&](Devices& devices) { devices.Recall(record, WallNow()); });
  saved_ = record;
}

std::optional<SourceRow> HealthKeeper::Row(Duration pace) const {
  if (!store_) return std::nullopt;
  return SourceRow{.source = Source::kState,
                   .pace = pace,
                   .read = [check = store_->Check()]() -> SourceRow::Result {
                     check();
                     return {[](Node&) {}};
                   },
                   .forget = [](Node&) {}};
}

void HealthKeeper::Take(std::vector<Event> events) {
  for (Event& event : events) {
    if (!log_.Take(event, Clock::now())) continue;
    if (store_) unsaved_.push_back(event);
    const auto place = std::ranges::upper_bound(latest_, event.time, {}, &Event::time);
    latest_.insert(place, std::move(event));
    if (latest_.size() > kEventsInMemory) latest_.pop_front();
    save_.Within({});
  }
}

void HealthKeeper::SaveIfChanged(bool counters_too) {
  if (!store_) return;
  std::optional<HealthRecord> record;
  if (saved_) {
    record = node_.devices().Record();
    if (counters_too ? record == saved_ : !DiffersMuch(*record, *saved_)) record.reset();
  }
  if (record) saved_ = record;
  if (record || !unsaved_.empty()) store_->Save(std::move(record), std::exchange(unsaved_, {}));
}

template <typename Answer>
std::function<void(Answer)> HealthKeeper::InTime(Answer otherwise,
                                                 std::function<void(Answer)> then) {
  const uint64_t id = ++questions_;
  const auto answer = [this, id, then = std::move(then)](Answer given) {
    if (deadlines_.erase(id) > 0) then(std::move(given));
  };
  deadlines_
      .try_emplace(id, loop_, [answer, otherwise = std::move(otherwise)] { answer(otherwise); })
      .first->second.After(kPatience);
  return [answer, post = loop_.Poster()](Answer given) {
    post([answer, given = std::move(given)] { answer(given); });
  };
}

void HealthKeeper::AfterSaving(std::function<void(const std::string&)> then) {
  SaveIfChanged(/*counters_too=*/true);
  auto answer = InTime<std::string>("the disk does not answer", std::move(then));
  if (!store_) return answer("");
  store_->Flush(std::move(answer));
}

void HealthKeeper::FindEvents(const EventQuery& query, std::function<void(Events)> then) {
  using Stored = std::optional<std::vector<Event>>;
  auto answer = InTime<Stored>(std::nullopt, [this, query, then = std::move(then)](Stored stored) {
    if (stored) return then({std::move(*stored), true});
    Events found;
    std::ranges::copy_if(latest_, std::back_inserter(found.events),
                         [&](const Event& event) { return query.Matches(event); });
    if (found.events.size() > query.limit)
      found.events.erase(found.events.begin(),
                         found.events.end() - static_cast<ptrdiff_t>(query.limit));
    then(std::move(found));
  });
  if (!store_) return answer(std::nullopt);
  SaveIfChanged();
  store_->Events(query, std::move(answer));
}

}  // namespace gputally
