#include <ranges>
#include <vector>

#include "base/dates.h"
#include "base/units.h"
#include "overview/sections.h"
#include "overview/widgets.h"

namespace gputally {
namespace {

// "12-25 16:27"
std::string ShortTime(WallTime time) { return FormatLocalTime(time).substr(5, 11); }

Html ReceiptOf(const RecentJob& recent) {
  Html rows;
  for (const std::vector<std::string>& cells : recent.table | std::views::drop(1)) {
    Html row("<th>{}</th>", cells.front());
    for (const std::string& cell : cells | std::views::drop(1)) row += Html("<td>{}</td>", cell);
    rows += Html("<tr>{}</tr>", row);
  }
  Html findings;
  for (const std::string& finding : recent.findings) findings += Html("<p>{}</p>", finding);
  const JobRecord& job = recent.job;
  const std::vector<std::string>& titles = recent.table.front();
  return Html(
      R"(<details data-key="{}"><summary>{} <span class="dim">{}, {}{}</span>{}</summary>{}{}</details>)",
      job.id, Who(job.owner), ShortTime(job.start), FormatAge(Seconds(job.end - job.start)),
      job.running ? ", running" : "",
      findings.empty()
          ? Html()
          : Html(R"( <span class="warn">{}</span>)", CountText(recent.findings.size(), "finding")),
      Table({titles.begin(), titles.end()}, rows), findings);
}

}  // namespace

Html RecentJobs(const History& history) {
  Html jobs;
  for (const RecentJob& job : history.jobs) jobs += ReceiptOf(job);
  if (!history.jobs_failure.empty()) {
    jobs = Html(R"(<p class="note warn">{}</p>{})", history.jobs_failure, jobs);
  } else if (jobs.empty()) {
    jobs = Html(R"(<p class="dim">None yet.</p>)");
  }
  return Html(R"(<section class="card" id="jobs"><h2>Recent jobs</h2>{}</section>)", jobs);
}

Html RecentEvents(const History& history) {
  Html rows;
  for (const Event& event : history.events | std::views::reverse) {
    rows +=
        Html(R"(<li data-key="{} {}"><span class="dim">{}</span> <b class="{}">{}</b> {}{}</li>)",
             event.time.time_since_epoch().count(), event.kind, ShortTime(event.time),
             event.kind == NameOf(EventKind::kFault) ? "bad" : "",
             event.gpu ? fmt::format("GPU {}", *event.gpu) : "Node", event.text,
             event.owners.empty() ? Html() : Html("<small>On it: {}</small>", Who(event.owners)));
  }
  return Html(R"(<section class="card" id="events"><h2>Recent events</h2>{}</section>)",
              rows.empty() ? Html(R"(<p class="dim">None.</p>)") : Html("<ul>{}</ul>", rows));
}

}  // namespace gputally
