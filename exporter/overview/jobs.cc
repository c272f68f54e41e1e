// Receipts, and the page that finds them.

#include <algorithm>
#include <ranges>

#include "base/dates.h"
#include "base/units.h"
#include "overview/sections.h"
#include "overview/widgets.h"

namespace gputally {
namespace {

Html ReceiptCard(const RecentJob& receipt, std::string_view up) {
  const JobRecord& job = receipt.job;
  return Html(R"(<section class="card{}" id="receipt"><h2>{}</h2>)"
              R"(<p class="dim">From {} until {}, {}{}</p>{}</section>)",
              receipt.had_fault ? " sick" : "", Who(job.owner, kWholeGpu, up),
              FormatLocalTime(job.start), FormatLocalTime(job.end),
              FormatAge(Seconds(job.end - job.start)), job.running ? ", and still running" : "",
              ReceiptBody(receipt));
}

Html JobLine(const JobSummary& job, std::string_view up) {
  const double observed = job.observed_seconds;
  return Html(
      R"(<li>{} <span class="dim">{}, {}{}, {}, {} busy</span>{}{}</li>)",
      Who(job.owner, kWholeGpu, up), FormatLocalTime(job.start_timestamp_seconds).substr(0, 16),
      FormatAge(Seconds(job.end_timestamp_seconds - job.start_timestamp_seconds)),
      job.running ? ", running" : "", CountText(job.gpus, "GPU"),
      PercentText(observed > 0 ? std::optional(std::min(1.0, job.busy_seconds / observed))
                               : std::nullopt),
      job.gravity == JobSummary::kFault ? Html(R"( <span class="verdict bad">GPU fault</span>)")
                                        : Html(),
      job.finding.empty() ? Html() : Html("<small>{}</small>", job.finding));
}

}  // namespace

RecentJob RecentJobOf(const Receipt& receipt) {
  return {receipt.job, ReceiptCells(receipt), FindingsIn(receipt),
          SummaryOf(receipt).gravity == JobSummary::kFault};
}

Html ReceiptBody(const RecentJob& receipt) {
  Html rows;
  for (const std::vector<std::string>& cells : receipt.table | std::views::drop(1)) {
    Html row("<th>{}</th>", cells.front());
    for (const std::string& cell : cells | std::views::drop(1)) row += Html("<td>{}</td>", cell);
    rows += Html("<tr>{}</tr>", row);
  }
  const std::vector<std::string>& titles = receipt.table.front();
  Html body = Table({titles.begin(), titles.end()}, rows);
  for (const std::string& finding : receipt.findings) body += Html("<p>{}</p>", finding);
  return body;
}

Html JobSearch(std::string_view query, std::string_view up) {
  return Html(
      R"(<form action="{}jobs" role="search"><input name="q" value="{}" required )"
      R"(aria-label="Job id or user" placeholder="Job id or user"> <button>Find</button></form>)",
      up, query);
}

Html FoundJobsCards(const FoundJobs& found, std::string_view up) {
  Html cards = found.receipt ? ReceiptCard(*found.receipt, up) : Html();
  Html lines;
  for (const JobSummary& job : found.list.jobs | std::views::reverse) lines += JobLine(job, up);
  if (!lines.empty()) {
    cards += Html(R"(<section class="card" id="found"><h2>{}{}</h2><ul>{}</ul></section>)",
                  found.list.has_more ? "The newest " : "",
                  CountText(found.list.jobs.size(), "job"), lines);
  }
  if (!cards.empty()) return cards;
  return Html(R"(<p class="note banner calm">This node has no record of such a job or user. An id )"
              "is a Slurm job (501), an array task (501_7) or namespace/pod.</p>");
}

}  // namespace gputally
