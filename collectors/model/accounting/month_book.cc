#include "model/accounting/month_book.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

namespace gputally {
namespace {

// How often usage that waits for its date is looked at.
constexpr Duration kReviewPace = std::chrono::minutes(1);

}  // namespace

void MonthBook::Recall(const std::vector<WaitingUsage>& waiting) {
  for (const WaitingUsage& usage : waiting) Route(usage);
}

void MonthBook::SetRecord(std::string record, const MonthLines& stored) {
  record_ = std::move(record);
  // A salvage may have lost some.
  for (const auto& [id, line] : lines_) changed_.insert(id);
  lines_.insert(stored.begin(), stored.end());
  oldest_.reset();
  IndexLines();
  RouteAllAgain();
}

void MonthBook::Add(WaitingUsage usage) {
  usage.record = record_;
  if (usage.amounts != Amounts()) Route(std::move(usage));
}

void MonthBook::Route(WaitingUsage usage) {
  if (usage.record.empty()) usage.record = record_;
  const Month month = calendar_.MonthOf(usage.time);
  const bool is_dated = usage.time >= kEarliestPlausible && EarliestMonthOf(usage.time) == month;
  if (usage.job == kNoJob && is_dated && !record_.empty()) {
    const LineId id = LineFor(month, usage.record, std::move(usage.item));
    MonthLine& line = lines_.at(id);
    line.amounts += usage.amounts;
    line.last_charged = std::max(line.last_charged, usage.time);
    changed_.insert(id);
    return;
  }
  const auto [entry, is_new] =
      waiting_.try_emplace({usage.job, usage.record, usage.item, month,
                            std::chrono::floor<std::chrono::days>(usage.time)},
                           usage);
  if (is_new) return;
  entry->second.amounts += usage.amounts;
  entry->second.time = std::max(entry->second.time, usage.time);
}

void MonthBook::RouteAllAgain() {
  for (auto& [bucket, usage] : std::exchange(waiting_, {})) Route(std::move(usage));
}

Month MonthBook::EarliestMonthOf(WallTime time) const {
  return calendar_.MonthOf(clock_ ? clock_->EarliestDateOf(time) : time);
}

LineId MonthBook::LineFor(Month month, const std::string& record, MonthItem item) {
  const auto after = lines_.upper_bound({month, record, std::numeric_limits<int>::max()});
  const LineId* last = after == lines_.begin() ? nullptr : &std::prev(after)->first;
  const int count =
      last != nullptr && last->month == month && last->record == record ? last->number : 0;
  const auto is_over = [&](int limit) {
    return count >= limit && !numbers_.contains({month, record, item});
  };
  if (is_over(kMaxLines) && !item.user.empty()) item.user = Owner::Other().user;
  if (is_over(2 * kMaxLines) && !item.idle) item.SetPayer(Owner::Other());
  const auto [entry, is_new] = numbers_.try_emplace({month, record, item}, count + 1);
  LineId id{month, record, entry->second};
  if (is_new) lines_[id].item = std::move(item);
  return id;
}

void MonthBook::IndexLines() {
  numbers_.clear();
  for (const auto& [id, line] : lines_) {
    if (!line.expired) numbers_.try_emplace({id.month, id.record, line.item}, id.number);
  }
}

void MonthBook::Settle(JobId job, const Owner& owner) {
  if (job == kNoJob) return;
  const Bucket first{job, "", MonthItem(), std::chrono::year::min() / 1, {}};
  for (auto entry = waiting_.lower_bound(first);
       entry != waiting_.end() && entry->second.job == job;) {
    WaitingUsage usage = std::move(entry->second);
    entry = waiting_.erase(entry);
    usage.job = kNoJob;
    usage.item.SetPayer(owner);
    Route(std::move(usage));
  }
}

std::vector<Gap> MonthBook::Redate(const Redating& redating) {
  // A time is the start of a quarter of an hour, which can lie just before the wrong dates.
  const Redating wider{{redating.wrong.from - std::chrono::minutes(15), redating.wrong.to},
                       redating.by};
  for (auto& [bucket, usage] : waiting_) usage.time = wider.Of(usage.time);
  next_review_ = {};

  std::map<Month, double> held;
  for (const auto& [id, line] : lines_) {
    if (wider.Covers(line.last_charged)) held[id.month] += line.amounts.held;
  }
  std::vector<Gap> gaps;
  for (const auto& [month, seconds] : held) {
    const WallTime from = std::max(redating.wrong.from, calendar_.StartOf(month));
    const WallTime to = std::min(redating.wrong.to, calendar_.EndOf(month) - Duration(1));
    const bool stays = calendar_.MonthOf(from + redating.by) == month &&
                       calendar_.MonthOf(to + redating.by) == month;
    if (stays || seconds <= 0 || from >= to) continue;
    const int gpus =
        static_cast<int>(std::min<double>(std::ceil(seconds / Seconds(to - from)), kMaxLines));
    gaps.push_back({Gap::Kind::kMisdated, from, to, gpus});
    gaps.push_back({Gap::Kind::kMisdated, from + redating.by, to + redating.by, gpus});
  }
  return gaps;
}

void MonthBook::Follow(const ClockState& clock) {
  clock_ = clock;
  if (oldest_ && clock.last.steady < next_review_) return;
  next_review_ = clock.last.steady + kReviewPace;
  RouteAllAgain();
  const Month oldest = EarliestMonthOf(clock.last.wall) - kEarlierMonths;
  if (std::exchange(oldest_, oldest) == oldest) return;
  std::erase_if(lines_, [&](const auto& entry) { return entry.first.month < oldest; });
  std::erase_if(changed_, [&](const LineId& id) { return id.month < oldest; });
  IndexLines();
}

void MonthBook::ForgetUser(const std::string& user) {
  for (auto& [id, line] : lines_) {
    if (line.item.user != user) continue;
    line.item.user.clear();
    changed_.insert(id);
  }
  IndexLines();
  for (auto& [bucket, usage] : waiting_) {
    if (usage.item.user == user) usage.item.user.clear();
  }
  RouteAllAgain();
}

bool MonthBook::Expire(WallTime before) {
  bool any = false;
  for (auto& [id, line] : lines_) {
    const Owner payer = line.item.Payer();
    if (payer == Owner() || payer == Owner::Unknown() || payer == Owner::Other() ||
        line.last_charged + std::chrono::days(1) > before) {
      continue;
    }
    line = {.expired = true};
    changed_.insert(id);
    any = true;
  }
  if (any) IndexLines();
  return any;
}

MonthStatus MonthBook::Status(const MonthLines* shown) const {
  if (record_.empty() || !clock_) return {};
  const Moment now = clock_->last;
  MonthStatus status{.record = record_, .believed = {now.steady, clock_->EarliestDateOf(now.wall)}};
  for (const Month latest :
       {calendar_.MonthOf(status.believed.wall), calendar_.MonthOf(now.wall)}) {
    for (Month month = latest - kEarlierMonths; month <= latest; month += std::chrono::months(1)) {
      status.starts[month] = calendar_.StartOf(month);
      status.pending[{month, record_}] = 0;
    }
  }
  for (const auto& [id, line] : lines_) {
    double& pending = status.pending[{id.month, id.record}];
    if (shown == nullptr) continue;
    const auto old = shown->find(id);
    pending +=
        std::max(0.0, line.amounts.held - (old == shown->end() ? 0 : old->second.amounts.held));
  }
  for (const auto& [bucket, usage] : waiting_) {
    for (const auto& [month, start] : status.starts) {
      if (EarliestMonthOf(usage.time) <= month && start <= usage.time)
        status.pending[{month, usage.record}] += usage.amounts.held;
    }
  }
  return status;
}

MonthChanges MonthBook::Peek() const {
  MonthChanges changes{.oldest = oldest_};
  for (const LineId& id : changed_) changes.lines.emplace(id, lines_.at(id));
  changes.waiting.reserve(waiting_.size());
  for (const auto& [bucket, usage] : waiting_) changes.waiting.push_back(usage);
  return changes;
}

MonthChanges MonthBook::Take() {
  MonthChanges changes = Peek();
  changed_.clear();
  return changes;
}

}  // namespace gputally
