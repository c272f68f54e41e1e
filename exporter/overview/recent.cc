#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include "base/dates.h"
#include "base/units.h"
#include "model/health/xid.h"
#include "overview/sections.h"
#include "overview/widgets.h"

namespace gputally {
namespace {

constexpr size_t kMaxEventLines = 24;

// "12-25 16:27"
std::string ShortTime(WallTime time) { return FormatLocalTime(time).substr(5, 11); }

Html FoldedReceipt(const RecentJob& recent) {
  const JobRecord& job = recent.job;
  const Html findings =
      recent.had_fault ? Html(R"( <span class="verdict bad">GPU fault</span>)")
      : recent.findings.empty()
          ? Html()
          : Html(R"( <span class="warn">{}</span>)", CountText(recent.findings.size(), "finding"));
  return Html(
      R"(<details data-key="{}"><summary>{} <span class="dim">{}, {}{}</span>{}</summary>{}</details>)",
      job.id, Who(job.owner), ShortTime(job.start), FormatAge(Seconds(job.end - job.start)),
      job.running ? ", running" : "", findings, ReceiptBody(recent));
}

bool IsHarmless(const Event& event) {
  return event.kind == NameOf(EventKind::kXid) &&
         MeaningOf(event.code).cause != XidCause::kHardware;
}

Html EventLine(const EventGroup& group) {
  const Event& event = group.event;
  const char* tone = event.kind == NameOf(EventKind::kFault)  ? "bad"
                     : event.kind == NameOf(EventKind::kWeak) ? "warn"
                                                              : "";
  return Html(R"(<li data-key="{} {}"><span class="dim">{}</span> <b class="{}">{}</b> {}{}</li>)",
              event.time.time_since_epoch().count(), event.kind, ShortTime(event.time), tone,
              event.gpu ? fmt::format("GPU {}", fmt::join(group.gpus, ", ")) : "Node", event.text,
              event.owners.empty() ? Html() : Html("<small>On it: {}</small>", Who(event.owners)));
}

}  // namespace

Html RecentJobs(const History& history) {
  Html jobs;
  for (const RecentJob& job : history.jobs) jobs += FoldedReceipt(job);
  if (!history.jobs_failure.empty()) {
    jobs = Html(R"(<p class="note warn">{}</p>{})", history.jobs_failure, jobs);
  } else if (jobs.empty()) {
    jobs = Html(R"(<p class="dim">None yet.</p>)");
  }
  return Html(
      R"(<section class="card" id="jobs"><header><h2>Recent jobs</h2>{}</header>{}</section>)",
      JobSearch("", ""), jobs);
}

Html RecentEvents(const History& history) {
  std::vector<Html> grave;
  std::vector<Html> harmless;
  const std::vector<EventGroup> groups = GroupAcrossGpus(history.events);
  for (const EventGroup& group : groups | std::views::reverse)
    (IsHarmless(group.event) ? harmless : grave).push_back(EventLine(group));
  const auto list = [](const std::vector<Html>& lines) {
    Html rows;
    for (const Html& line : lines | std::views::take(kMaxEventLines)) rows += line;
    return rows.empty() ? rows : Html("<ul>{}</ul>", rows);
  };
  Html body = list(grave);
  if (!harmless.empty()) {
    body +=
        Html(R"(<details id="harmless"><summary>{} that left the GPU fit</summary>{}</details>)",
             CountText(std::min(harmless.size(), kMaxEventLines), "Xid"), list(harmless));
  }
  return Html(R"(<section class="card" id="events"><h2>Recent events</h2>{}</section>)",
              body.empty() ? Html(R"(<p class="dim">None.</p>)") : body);
}

}  // namespace gputally
