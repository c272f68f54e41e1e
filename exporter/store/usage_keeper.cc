#include "store/usage_keeper.h"

#include <algorithm>
#include <utility>

#include "base/dates.h"
#include "base/log.h"
#include "base/units.h"

namespace gputally {
namespace {

// Long enough for all GPUs to report, so that they share a transaction.
constexpr Duration kGatherTime = std::chrono::milliseconds(50);
// How many intervals a node that nobody uses waits before it writes its idle time.
constexpr int kIdleIntervals = 180;
// How many it waits when bills have ceased, as in a pause, before it looks for jobs that have
// ended.
constexpr int kQuietIntervals = 6;

// Pending usage goes into the tables when it reaches any of these.
constexpr int kMaxPendingIntervals = 60;
constexpr Duration kMaxPendingTime = std::chrono::minutes(5);
constexpr size_t kMaxPendingRows = UsageBook::kMaxRows / 10;

// Without bills, as with owners switched off, only the stored clock lets events grow old.
constexpr Duration kClockPace = std::chrono::hours(1);

// Schema 2 has no last bill, but its running jobs were billed up to it.
std::optional<LastBill> LastBillOfJobs(const StoreContents& contents, Moment now) {
  const std::vector<JobRecord>& jobs = contents.usage.running;
  if (jobs.empty()) return std::nullopt;
  const WallTime end = std::ranges::max(jobs, {}, &JobRecord::end).end;
  // Only the wall clock tells how long ago that was, and one that is ahead would bill time again.
  const bool is_recent = end <= now.wall && now.wall - end < RecordClock::kLeastJump;
  if (contents.health.boot_id == contents.boot_id && !is_recent) return std::nullopt;
  return LastBill{contents.health.boot_id, {now.SteadyAt(end), end}};
}

}  // namespace

UsageKeeper::UsageKeeper(EventLoop& loop, Node& node, Duration interval, Calendar calendar,
                         Store* store)
    : loop_(loop),
      node_(node),
      store_(store),
      interval_(interval),
      calendar_(std::move(calendar)),
      book_(calendar_),
      save_(loop, [this] { Save(); }) {
  node_.accounting().StreamBillsTo([this](const Bill& bill) { Take(bill); });
}

void UsageKeeper::Recall(const StoreContents& contents) {
  recalled_ = true;
  if (contents.taken_over) book_ = UsageBook(calendar_);
  book_.Recall(contents.usage);
  StoredUsage stored = contents.usage;
  const bool is_schema_2 = stored.clock && stored.clock->last.steady == Time::max();
  if (!stored.last_bill && (is_schema_2 || !stored.clock))
    stored.last_bill = LastBillOfJobs(contents, loop_.moment());
  if (contents.new_record) stored.last_bill.reset();
  if (stored.last_bill) billed_until_ = stored.last_bill->end.wall;
  for (const KnownGpu& gpu : contents.health.gpus) stored.gpus.insert(gpu.uuid);
  node_.accounting().Recall(std::move(stored), contents.boot_id, contents.taken_over,
                            loop_.moment());
  node_.accounting().SetUsageTotals(contents.usage.totals);
  clock_due_ = loop_.now();
  save_.Within(Duration(0));
}

void UsageKeeper::TakeNews(Moment now) {
  const UsageNews news = node_.accounting().TakeNews(now);
  for (const Redating& redating : news.redatings) {
    log::Warning("the clock was wrong; what it dated in the record is moved {} by {}",
                 redating.by < Duration(0) ? "back" : "ahead",
                 FormatAge(Seconds(std::chrono::abs(redating.by))));
    commit_due_ = clock_due_ = now.steady;
  }
  const bool is_behind = news.clock && news.clock->ahead_since;
  if (!std::exchange(clock_is_behind_, is_behind) && is_behind) {
    log::Warning("the clock is far behind the record, which goes on from {} until it is put right",
                 FormatLocalTime(news.clock->last.wall));
  }
  book_.Follow(news);
  if (news.last_bill) billed_until_ = news.last_bill->end.wall;
}

void UsageKeeper::SetMonths(std::string record, const MonthLines& lines,
                            const std::vector<Gap>& gaps) {
  missing_.clear();
  KeepGaps(gaps);
  has_months_ = true;
  MonthLines unknown = lines;
  std::erase_if(unknown,
                [&](const auto& entry) { return book_.months().lines().contains(entry.first); });
  node_.accounting().UpdateLines(unknown);
  book_.months().SetRecord(std::move(record), lines);
  if (book_.has_usage()) save_.Within(Duration(0));
  ShowMonths();
}

void UsageKeeper::KeepGaps(const std::vector<Gap>& gaps) {
  for (const Gap& gap : gaps) {
    for (Month month = calendar_.MonthOf(gap.from); month <= calendar_.MonthOf(gap.to);
         month += std::chrono::months(1))
      missing_[month] += gap.SecondsIn({calendar_.StartOf(month), calendar_.EndOf(month)});
  }
}

void UsageKeeper::ShowMonths() {
  if (!has_months_) return;
  TakeNews(node_.accounting().Dated(loop_.moment()));
  SetMonthStatus();
}

void UsageKeeper::SetMonthStatus() {
  // A write that is merely on its way makes nothing pending.
  const bool is_late = save_again_ || store_->failing();
  MonthStatus status = book_.months().Status(is_late ? &node_.accounting().lines() : nullptr);
  if (billed_until_)
    status.billed = calendar_.MonthOf(std::min(*billed_until_, status.believed.wall));
  for (const auto& [month, start] : status.starts) {
    double& missing = status.missing[month] = missing_[month];
    for (const Gap& gap : book_.gaps()) missing += gap.SecondsIn({start, calendar_.EndOf(month)});
  }
  node_.accounting().SetMonthStatus(std::move(status));
}

void UsageKeeper::Take(const Bill& bill) {
  TakeNews(bill.reported);
  if (!book_.Post(bill) && !std::exchange(overflowing_, true)) {
    log::Warning(
        "the store has long taken no usage; until it does, reports will lack what is used");
  }
  for (const Gpu& gpu : node_.devices().gpus()) {
    if (!gpu.up())
      book_.NoteUnwatched({gpu.number, gpu.identity.uuid, gpu.identity.name}, bill.end);
  }
  save_.Within(book_.has_usage() ? std::min(kGatherTime, interval_ / 8)
                                 : kIdleIntervals * interval_);
}

void UsageKeeper::ForgetUser(const std::string& user) {
  book_.ForgetUser(user);
  clock_due_ = loop_.now();
}

bool UsageKeeper::ExpireTotals(WallTime before) {
  const bool changed = book_.ExpireTotals(before);
  if (changed) clock_due_ = loop_.now();
  return changed;
}

void UsageKeeper::Commit() {
  commit_due_ = loop_.now();
  Save();
}

void UsageKeeper::Save() {
  const Time now = loop_.now();
  node_.accounting().Expire(now);
  TakeNews(node_.accounting().Dated(loop_.moment()));
  // Jobs can end and settle while no bill comes.
  if (store_ != nullptr) save_.Within(kIdleIntervals * interval_);
  if (book_.empty() && now < clock_due_.value_or(Time::max())) return commit_due_.reset();
  if (store_ == nullptr) {
    book_.months() = MonthBook();  // With no record, all of it would wait for ever.
    clock_due_.reset();
    return node_.accounting().SetUsageTotals(book_.Take().totals);
  }
  save_again_ = saving_;
  SetMonthStatus();
  if (!recalled_ || saving_) return;

  if (!commit_due_) commit_due_ = now + std::min(kMaxPendingIntervals * interval_, kMaxPendingTime);
  const bool pending = now < commit_due_ && book_.has_usage() && book_.rows() <= kMaxPendingRows;
  if (pending) {
    save_.Within(kQuietIntervals * interval_);
  } else {
    commit_due_.reset();
    clock_due_ = now + kClockPace;
  }
  UsageWrite write{pending ? book_.Peek() : book_.Take(), pending};
  auto done = [this, totals = write.batch.totals, lines = write.batch.months.lines] {
    OnSaved(totals, lines);
  };
  if (!pending) KeepGaps(write.batch.gaps);
  saving_ = true;
  store_->SaveUsage(std::move(write), std::move(done));
}

void UsageKeeper::OnSaved(UsageTotals totals, const MonthLines& lines) {
  saving_ = false;
  overflowing_ = false;
  node_.accounting().SetUsageTotals(std::move(totals));
  node_.accounting().UpdateLines(lines);
  if (save_again_) Save();
}

}  // namespace gputally
