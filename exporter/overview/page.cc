#include "overview/page.h"

#include "base/dates.h"
#include "overview/sections.h"
#include "overview/style.h"

namespace gputally {
namespace {

constexpr std::string_view kScript =
#include <algorithm>

#include "page_script.inc"
    ;

// The tab's title and icon tell of trouble while it is in the background.
std::string Document(const Html& title, bool alarming, const Html& body, bool is_live = true) {
  return Html(
             "<!doctype html>\n"
             R"(<html lang="en"><head><meta charset="utf-8">)"
             R"(<meta name="viewport" content="width=device-width,initial-scale=1">)"
             "<title>{}gputally</title>"
             R"(<link rel="icon" href="data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' )"
             R"(viewBox='0 0 16 16'%3E%3Cpath fill='%23{}' d='M1 8h4v7H1zM6 1h4v14H6zM11 5h4v10h-4z'/%3E)"
             R"(%3C/svg%3E"><style id="style">{}</style>{})"
             "</head>\n<body>{}</body></html>\n",
             title, alarming ? "d92d20" : "2970d6", Html::Constant<kOverviewStyle>(),
             is_live ? Html(R"(<script id="script" type="module">{}</script>)",
                            Html::Constant<kScript>())
                     : Html(),
             body)
      .text();
}

Html Header(const Node& node) {
  const DriverReport& driver = node.devices().driver();
  Html facts("<span>gputally {}</span> ", node.host().version());
  if (driver.status == DriverStatus::kOk) {
    for (const auto& [title, version] :
         {std::pair("driver", &driver.version), {"CUDA", &driver.cuda_version}}) {
      if (!version->empty()) facts += Html("<span>{} <bdi>{}</bdi></span> ", title, *version);
    }
  }
  const Html with_names(R"(<a href="#usage">Usage</a> <a href="#jobs">Jobs</a> )");
  return Html(R"(<header><h1>{}</h1><p>{}{}<a href="#events">Events</a> )"
              R"(<a href="metrics">Metrics</a></p></header>)",
              node.host().name(), facts, node.audience().sees_all() ? with_names : Html());
}

}  // namespace

std::string RenderOverview(const Node& node, const History& history, WallTime now) {
  const std::string headline = Headline(node);
  const bool paused = node.devices().driver().status == DriverStatus::kPaused;
  const Html title("{}{}{} · ", headline.empty() ? Html() : Html("{} · ", headline),
                   paused ? "Paused · " : "", node.host().name());
  const bool has_names = node.audience().sees_all();
  const Html notice =
      has_names ? Html()
                : Html(R"(<p class="note banner calm" id="withheld">{}</p>)", kNamesAreWithheld);
  return Document(
      title, !headline.empty(),
      Html(
          R"(<p id="old" role="alert"></p>{}<main>{}{}{}{}{}{})"
          R"(<div class="halves" id="recent">{}{}</div>{}{}</main>)"
          "\n"
          R"(<footer>As of <time id="as-of">{}</time>, the node's time (UTC{}). Busy is the share )"
          "of the last minute; hatched time was not observed.</footer>",
          Header(node), notice, Glance(node, now), Tiles(node), Queue(node, now), GpuCards(node),
          has_names ? UsageCard(history) : Html(), has_names ? RecentJobs(history) : Html(),
          RecentEvents(history), Pools(node), CudaProperties(node), FormatLocalTime(now),
          FormatRfc3339(now).substr(19)));
}

std::string RenderFoundJobs(const std::string& node_name, const FoundJobs& found,
                            std::string_view path) {
  std::string up;
  for (auto slashes = std::ranges::count(path, '/'); slashes > 1; --slashes) up += "../";
  return Document(Html("{} · {} · ", found.query, node_name), /*alarming=*/false,
                  Html(R"(<header><h1><a href="{}./">{}</a></h1>{}</header><main>{}</main>)", up,
                       node_name, JobSearch(found.query, up), FoundJobsCards(found, up)),
                  /*is_live=*/false);
}

std::string RenderOverviewUnavailable() {
  return Document({}, /*alarming=*/true, Html("<p>gputally did not answer in time.</p>"));
}

std::string_view OverviewStyle() { return kOverviewStyle; }
std::string_view OverviewScript() { return kScript; }

}  // namespace gputally
