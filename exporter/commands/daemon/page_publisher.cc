#include "commands/daemon/page_publisher.h"

#include <chrono>
#include <string>
#include <utility>

#include "base/log.h"
#include "loop/now.h"
#include "overview/page.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFreshFor = 1s;
constexpr Duration kPatienceWithHistory = 1s;
constexpr Duration kPatienceWithLoop = 2s;
// Of the server's 32 threads, so that most are always free for scrapes.
constexpr int kMaxWaiting = 8;

std::shared_ptr<const Document> PageOf(std::string html) {
  return MakePage(std::move(html), OverviewStyle(), OverviewScript());
}

std::optional<UsageChoice> ChoiceAt(std::string_view path) {
  if (path == "/") return UsageChoice();
  for (size_t period = 0; period < std::size(kUsagePeriods); ++period) {
    for (size_t key = 0; key < std::size(kUsageKeys); ++key) {
      const UsageChoice choice{period, key};
      if (path.starts_with('/') && path.substr(1) == choice.Address()) return choice;
    }
  }
  return std::nullopt;
}

}  // namespace

PagePublisher::PagePublisher(EventLoop& loop, Supervisor& supervisor, Duration interval)
    : supervisor_(supervisor),
      history_(supervisor, interval, [this] { RenderWanted(/*all=*/false); }),
      impatience_(loop, [this] { RenderWanted(/*all=*/true); }),
      post_(loop.Poster()) {}

std::optional<Response> PagePublisher::Respond(std::string_view path) {
  constexpr std::string_view kCsv = ".csv";
  const bool is_csv = path.starts_with("/usage-") && path.ends_with(kCsv);
  const std::optional<UsageChoice> choice =
      ChoiceAt(path.substr(0, path.size() - (is_csv ? kCsv.size() : 0)));
  if (!choice) return std::nullopt;
  const Rendered rendered = Await(*choice);
  if (is_csv) {
    return rendered.csv
               ? Response{200, rendered.csv}
               : TextResponse(
                     503,
                     "The usage is still being read, or cannot be: try again, or see the page.");
  }
  return rendered.page ? Response{200, rendered.page}
                       : Response{503, PageOf(RenderOverviewUnavailable())};
}

PagePublisher::Rendered PagePublisher::Await(UsageChoice choice) {
  std::unique_lock lock(mutex_);
  Rendered& rendered = rendered_[choice];
  const Duration age = std::chrono::floor<Duration>(Clock::now() - rendered.time);
  if (age < kFreshFor) return rendered;
  if (!std::exchange(rendered.asked, true)) {
    post_([this, choice] {
      wanted_.insert(choice);
      impatience_.Within(kPatienceWithHistory);
      RenderWanted(/*all=*/false);
    });
  }
  if (waiting_ >= kMaxWaiting) return age < kFreshFor + kPatienceWithLoop ? rendered : Rendered();
  ++waiting_;
  const bool answered = changed_.wait_for(lock, kPatienceWithLoop, [&] { return !rendered.asked; });
  --waiting_;
  return answered ? rendered : Rendered();
}

void PagePublisher::RenderWanted(bool all) {
  for (const UsageChoice choice : std::exchange(wanted_, {})) {
    history_.Renew(choice);
    if (all || !history_.Awaits(choice)) {
      Render(choice);
    } else {
      wanted_.insert(choice);
    }
  }
  if (wanted_.empty()) impatience_.Cancel();
}

void PagePublisher::Render(UsageChoice choice) {
  Rendered rendered;
  try {
    const History history = history_.For(choice);
    rendered.page = PageOf(RenderOverview(supervisor_.Snapshot(), history, WallNow()));
    // A table has no date, so it must not be an old one.
    if (history.usage && history.usage_failure.empty() && !history_.Awaits(choice)) {
      rendered.csv = MakeDocument("text/csv; charset=utf-8", history.usage->csv,
                                  "Content-Disposition: attachment\r\n");
    }
  } catch (const std::exception& error) {
    log::Error("cannot render the page at /: {}", error.what());
  }
  rendered.time = Clock::now();
  const std::scoped_lock lock(mutex_);
  rendered_[choice] = std::move(rendered);
  changed_.notify_all();
}

}  // namespace gputally
