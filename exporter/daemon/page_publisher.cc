#include "daemon/page_publisher.h"

#include <fmt/format.h>

#include <chrono>
#include <string>
#include <utility>

#include "base/log.h"
#include "overview/page.h"

namespace gputally {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFreshFor = 1s;
constexpr Duration kHistoryTimeout = 1s;
constexpr Duration kRenderTimeout = 2s;
// Of the server's 32 threads, so that most are always free for scrapes.
constexpr int kMaxWaiting = 8;

std::shared_ptr<const Document> PageOf(std::string html) {
  return MakePage(std::move(html), OverviewStyle(), OverviewScript());
}

}  // namespace

PagePublisher::PagePublisher(EventLoop& loop, Supervisor& supervisor, StoreClient& store,
                             Duration interval, const Calendar& calendar)
    : loop_(loop),
      supervisor_(supervisor),
      history_(loop, supervisor.node(), store, interval, calendar,
               [this] { RenderWanted(/*all=*/false); }),
      history_deadline_(loop, [this] { RenderWanted(/*all=*/true); }),
      post_(loop.Poster()) {}

void PagePublisher::AddRoutesTo(Router& router) {
  router.Add("/", [this](const HttpRequest& request) { return PageFor({request.trusted}); });
  for (size_t period = 0; period < std::size(kUsagePeriods); ++period) {
    for (size_t key = 0; key < std::size(kUsageKeys); ++key) {
      const UsageChoice choice{period, key};
      // A stranger's page has no usage, so all of them are the same.
      router.Add("/" + choice.Address(), [this, choice](const HttpRequest& request) {
        return PageFor({request.trusted, request.trusted ? choice : UsageChoice()});
      });
      router.Add("/" + choice.Address() + ".csv", [this, choice](const HttpRequest& request) {
        return CsvFor({request.trusted, choice});
      });
    }
  }
}

void PagePublisher::Reset() {
  history_.Reset();
  const std::scoped_lock lock(mutex_);
  for (auto& [view, rendered] : rendered_) rendered = {.asked = rendered.asked};
}

Response PagePublisher::PageFor(View view) {
  const Rendered rendered = Await(view);
  return rendered.page ? Response{200, rendered.page}
                       : Response{503, PageOf(RenderOverviewUnavailable())};
}

Response PagePublisher::CsvFor(View view) {
  if (!view.trusted) return TextResponse(403, std::string(kNamesAreWithheld));
  const Rendered rendered = Await(view);
  if (rendered.csv) return {200, rendered.csv};
  if (!rendered.why_never_csv.empty())
    return TextResponse(404, "There is no such table: " + rendered.why_never_csv);
  return TextResponse(503,
                      "The usage is still being read, or cannot be: try again, or see the page.");
}

PagePublisher::Rendered PagePublisher::Await(View view) {
  std::unique_lock lock(mutex_);
  Rendered& rendered = rendered_[view];
  const Duration age = std::chrono::floor<Duration>(loop_.now() - rendered.time);
  if (age < kFreshFor) return rendered;
  if (!std::exchange(rendered.asked, true)) {
    post_([this, view] {
      wanted_.insert(view);
      history_deadline_.Within(kHistoryTimeout);
      RenderWanted(/*all=*/false);
    });
  }
  if (waiting_ >= kMaxWaiting) return age < kFreshFor + kRenderTimeout ? rendered : Rendered();
  ++waiting_;
  const bool answered = changed_.wait_for(lock, kRenderTimeout, [&] { return !rendered.asked; });
  --waiting_;
  return answered ? rendered : Rendered();
}

void PagePublisher::RenderWanted(bool all) {
  for (const View view : std::exchange(wanted_, {})) {
    history_.Renew(view.choice);
    if (all || !history_.Awaits(view.choice)) {
      Render(view);
    } else {
      wanted_.insert(view);
    }
  }
  if (wanted_.empty()) history_deadline_.Cancel();
}

void PagePublisher::Render(View view) {
  Rendered rendered;
  try {
    const Node& node = supervisor_.Snapshot();
    const Audience audience = view.trusted ? node.audience() : Audience::Strangers();
    const History history = history_.For(view.choice, audience);
    rendered.page = PageOf(node.ShowTo(audience, [&](const Node& shown) {
      return RenderOverview(shown, history, loop_.moment().wall);
    }));
    // A table has no date, so it must not be an old one.
    if (history.usage && history.usage_failure.empty() && !history_.Awaits(view.choice)) {
      rendered.csv =
          MakeDocument("text/csv; charset=utf-8", history.usage->csv,
                       fmt::format("Content-Disposition: attachment; filename=\"{}\"\r\n",
                                   history.usage->csv_name));
    }
    if (!history.has_usage) rendered.why_never_csv = history.usage_failure;
  } catch (const std::exception& error) {
    log::Error("cannot render the page at /: {}", error.what());
  }
  rendered.time = loop_.now();
  const std::scoped_lock lock(mutex_);
  rendered_[view] = std::move(rendered);
  changed_.notify_all();
}

}  // namespace gputally
