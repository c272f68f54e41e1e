#include "daemon/history_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "base/dates.h"
#include "loop/now.h"
#include "store/receipt.h"
#include "store/tables.h"
#include "store/usage_report.h"

namespace gputally {
namespace {

// Of each class that EventLister knows. The page folds those that struck many GPUs at once.
constexpr size_t kRecentEvents = 200;
constexpr int kRecentJobs = 12;
constexpr int kUsageIntervals = 12;
// With every choice and the recent jobs due at once, that is a tenth of the time in all.
constexpr int kRestPerReading = 10 * (std::size(kUsagePeriods) * std::size(kUsageKeys) + 1);
// One read that the disk held up must not leave the page without news for long.
constexpr int kMostPeriods = 6;
// Longer than between two of the page's own requests.
constexpr Duration kUnwatched = std::chrono::seconds(10);

// `keys` is how many were asked for. The first is the owner's, and one beyond them the MIG profile.
UsageSummary::Row RowOf(const Report::Row& row, size_t keys) {
  return {row.values.front(), row.values.size() > keys ? row.values.back() : "", row.amounts,
          row.jobs};
}

// These two run on a reader's thread, in the daemon's time zone.
UsageSummary SummarizeUsage(sqlite::Connection& database, UsageChoice choice,
                            const Calendar& calendar, WallTime now) {
  const UsagePeriod& period = kUsagePeriods[choice.period];
  const bool is_month = period.length == Duration(0);
  const Month month = calendar.MonthOf(now) - std::chrono::months(period.months_ago);
  const WallTime end = std::min(now, calendar.EndOf(month));
  ReportQuery query{
      std::chrono::floor<Quarters>(is_month ? calendar.StartOf(month) : now - period.length),
      std::chrono::ceil<Quarters>(end),
      {std::string(kUsageKeys[choice.key])}};
  query.offsets = LocalOffsetsBetween(query.since, query.until);
  const Report totals = SelectReport(database, query, now);
  UsageSummary summary{.caveats = CaveatsOf(totals, Seconds(end - query.since)),
                       .made = now,
                       // Without the byte order mark, Excel garbles names that are not ASCII.
                       .csv = "\xEF\xBB\xBF" + ReportCsv(totals, {query.since, end})};
  const auto day = [](WallTime time) { return FormatLocalTime(time).substr(0, 10); };
  summary.csv_name = fmt::format("usage-{}-by-{}.csv",
                                 is_month ? MonthName(month) : day(query.since) + "-to-" + day(end),
                                 kUsageKeys[choice.key]);
  for (const Report::Row& row : totals.rows) summary.rows.push_back(RowOf(row, 1));

  for (Quarter quarter = query.since; quarter < query.until; quarter += Quarters(1)) {
    const std::string local = FormatLocalTime(quarter);
    std::string time =
        period.step == "hour" ? local.substr(0, 13).append(":00") : local.substr(0, 10);
    if (summary.steps.empty() || summary.steps.back().time != time)
      summary.steps.push_back({std::move(time)});
  }
  query.keys.emplace_back(period.step);
  for (const Report::Row& row : SelectReport(database, query, now).rows) {
    const auto step = std::ranges::find(summary.steps, row.values[1], &UsageSummary::Step::time);
    if (step != summary.steps.end()) step->rows.push_back(RowOf(row, 2));
  }
  return summary;
}

std::vector<RecentJob> SelectRecentJobs(sqlite::Connection& database) {
  std::vector<RecentJob> jobs;
  for (const Receipt& receipt : SelectLatestReceipts(database, kRecentJobs)) {
    jobs.push_back(RecentJobOf(receipt));
  }
  return jobs;
}

}  // namespace

void HistoryCache::Pace::Set(Time start, Time now, Duration period) {
  due = now +
        std::clamp<Clock::duration>(kRestPerReading * (now - start), period, kMostPeriods * period);
  outdated = due + kUnwatched;
}

void HistoryCache::Renew(UsageChoice choice) {
  if (reading_) return;
  const Time now = loop_.now();
  const bool usage_due = now >= usage_[choice].pace.due;
  if (!usage_due && now < recent_.due) return;
  reading_ = true;
  // An open page must not have the database written at every interval.
  if (!usage_due && !store_.has_job_news()) return ReadRecent();
  store_.AfterSavingUsage([this, choice, usage_due](const std::string& failure) {
    usage_due ? ReadUsage(choice, failure.empty()) : ReadRecent();
  });
}

bool HistoryCache::Awaits(UsageChoice choice) const {
  const auto usage = usage_.find(choice);
  return usage == usage_.end() ||
         loop_.now() > std::min(usage->second.pace.outdated, recent_.outdated);
}

History HistoryCache::For(UsageChoice choice, const Audience& audience) const {
  History history{.choice = choice};
  for (const ListedEvent& event : events_) {
    if (std::optional<Event> shown = audience.Shown(event))
      history.events.push_back({std::move(*shown), event.count, event.last});
  }
  if (!audience.sees_all()) return history;

  history.has_usage = store_.enabled() && node_.accounting().enabled();
  history.jobs = jobs_;
  history.jobs_failure = jobs_failure_;
  if (const auto usage = usage_.find(choice); usage != usage_.end()) {
    history.usage = usage->second.summary;
    history.usage_failure = usage->second.failure;
  }
  // The store may have labels from before owners.labels left them out.
  for (RecentJob& recent : history.jobs) recent.job.owner = audience.Shown(recent.job.owner);
  const OwnerLabel& label =
      *std::ranges::find(kOwnerLabels, kUsageKeys[choice.key], &OwnerLabel::name);
  if (node_.accounting().enabled() && !audience.labels().Has(label.part)) {
    history.usage.reset();
    history.has_usage = false;
    history.usage_failure = fmt::format("owners.labels leaves out {}", label.name);
  }
  return history;
}

void HistoryCache::Reset() {
  usage_.clear();
  jobs_.clear();
  events_.clear();
  recent_ = {};
}

void HistoryCache::Read(const std::function<void(sqlite::Connection&)>& reading,
                        const OffLoop::Then& then) {
  const std::string why = store_.WhyNoRecord();
  if (why.empty()) return store_.Read(reading, then);
  loop_.Poster()([then, why] { then(why); });
}

void HistoryCache::ReadUsage(UsageChoice choice, bool saved) {
  const auto read = std::make_shared<std::optional<UsageSummary>>();
  Read(
      [read, choice, calendar = calendar_](sqlite::Connection& database) {
        *read = SummarizeUsage(database, choice, calendar, WallNow());
      },
      [this, read, choice, saved, start = loop_.now()](const std::string& failure) {
        Usage& usage = usage_[choice];
        if (*read) usage.summary = std::move(*read);
        usage.pace.Set(start, loop_.now(),
                       saved && failure.empty() ? kUsageIntervals * interval_ : interval_);
        usage.failure = failure;
        Finish();
      });
}

void HistoryCache::ReadRecent() {
  store_.AfterSavingEvents([this](const std::string& unsaved) {
    const EventListQuery query{{.limit = kRecentEvents}};
    const auto read = std::make_shared<std::vector<ListedEvent>>();
    store_.Read(
        [read, query](sqlite::Connection& database) { *read = SelectEventList(database, query); },
        [this, read, query, unsaved, start = loop_.now()](const std::string& failure) {
          const std::vector<ListedEvent> events = unsaved.empty() && failure.empty()
                                                      ? *read
                                                      : ListEvents(store_.recent_events(), query);
          // With nothing in memory, what was read before says more.
          if (!events.empty() || (unsaved.empty() && failure.empty())) events_ = events;
          ReadJobs(start);
        });
  });
}

void HistoryCache::ReadJobs(Time start) {
  const auto read = std::make_shared<std::vector<RecentJob>>();
  Read([read](sqlite::Connection& database) { *read = SelectRecentJobs(database); },
       [this, read, start](const std::string& failure) {
         if (failure.empty()) jobs_ = std::move(*read);
         recent_.Set(start, loop_.now(), interval_);
         jobs_failure_ = failure;
         Finish();
       });
}

void HistoryCache::Finish() {
  reading_ = false;
  on_read_();
}

}  // namespace gputally
