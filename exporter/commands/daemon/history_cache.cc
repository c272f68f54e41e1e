#include "commands/daemon/history_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "commands/daemon/history_reading.h"
#include "loop/now.h"

namespace gputally {
namespace {

constexpr size_t kRecentEvents = 12;
constexpr int kUsageIntervals = 12;
// With every choice and the recent jobs due at once, that is a tenth of the time in all.
constexpr int kRestPerReading = 10 * (std::size(kUsagePeriods) * std::size(kUsageKeys) + 1);
// One read that the disk held up must not leave the page without news for long.
constexpr int kMostPeriods = 6;
// Longer than between two of the page's own requests.
constexpr Duration kUnwatched = std::chrono::seconds(10);

}  // namespace

void HistoryCache::Pace::Set(Time start, Duration period) {
  const Time now = Clock::now();
  due = now +
        std::clamp<Clock::duration>(kRestPerReading * (now - start), period, kMostPeriods * period);
  outdated = due + kUnwatched;
}

void HistoryCache::Renew(UsageChoice choice) {
  if (reading_) return;
  const Time now = Clock::now();
  const bool usage_due = now >= usage_[choice].pace.due;
  if (!usage_due && now < recent_.due) return;
  reading_ = true;
  // An open page must not have the database written at every interval.
  if (!usage_due && !supervisor_.usage().has_job_news()) return ReadRecent();
  supervisor_.usage().AfterSaving([this, choice, usage_due](bool saved) {
    usage_due ? ReadUsage(choice, saved) : ReadRecent();
  });
}

bool HistoryCache::Awaits(UsageChoice choice) const {
  const auto usage = usage_.find(choice);
  return usage == usage_.end() ||
         Clock::now() > std::min(usage->second.pace.outdated, recent_.outdated);
}

History HistoryCache::For(UsageChoice choice) const {
  History history{
      .choice = choice, .jobs = jobs_, .events = events_, .jobs_failure = jobs_failure_};
  if (const auto usage = usage_.find(choice); usage != usage_.end()) {
    history.usage = usage->second.summary;
    history.usage_failure = usage->second.failure;
  }
  // The store may have labels from before owners.labels left them out.
  const Accounting& accounting = supervisor_.node().accounting();
  for (RecentJob& recent : history.jobs) recent.job.owner = accounting.Published(recent.job.owner);
  for (Event& event : history.events) {
    for (Owner& owner : event.owners) owner = accounting.Published(owner);
  }
  const OwnerLabel& label =
      *std::ranges::find(kOwnerLabels, kUsageKeys[choice.key], &OwnerLabel::name);
  Owner probe;
  probe.*label.part = label.name;
  if (accounting.enabled() && accounting.Published(probe) != probe) {
    history.usage.reset();
    history.usage_failure = fmt::format("owners.labels leaves out {}", label.name);
  }
  return history;
}

void HistoryCache::ReadUsage(UsageChoice choice, bool saved) {
  const auto read = std::make_shared<std::optional<UsageSummary>>();
  supervisor_.usage().Read(
      [read, choice](sqlite::Connection& database) {
        *read = SummarizeUsage(database, choice, WallNow());
      },
      [this, read, choice, saved, start = Clock::now()](const std::string& failure) {
        Usage& usage = usage_[choice];
        if (*read) usage.summary = std::move(*read);
        usage.pace.Set(start, saved && failure.empty() ? kUsageIntervals * interval_ : interval_);
        usage.failure = failure;
        Finish();
      });
}

void HistoryCache::ReadRecent() {
  supervisor_.keeper().FindEvents({.limit = kRecentEvents}, [this](HealthKeeper::Events found) {
    events_ = std::move(found.events);
    const auto read = std::make_shared<std::vector<RecentJob>>();
    supervisor_.usage().Read(
        [read](sqlite::Connection& database) { *read = SelectRecentJobs(database); },
        [this, read, start = Clock::now()](const std::string& failure) {
          if (failure.empty()) jobs_ = std::move(*read);
          recent_.Set(start, interval_);
          jobs_failure_ = failure;
          Finish();
        });
  });
}

void HistoryCache::Finish() {
  reading_ = false;
  on_read_();
}

}  // namespace gputally
