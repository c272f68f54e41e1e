#pragma once

#include <string>
#include <string_view>

#include "model/node.h"
#include "overview/history.h"

namespace gputally {

inline constexpr std::string_view kNamesAreWithheld =
    "Names and usage are withheld from your address. To show them, add your network to web.trusted "
    "in gputally.yaml.";

// The HTML page at /. It is whole without its script, and links only by relative address. `now` is
// the wall clock at Node::now.
std::string RenderOverview(const Node& node, const History& history, WallTime now);

// The page at `path`, which is /jobs or /job/ID. It does not renew itself, and has no script.
std::string RenderFoundJobs(const std::string& node_name, const FoundJobs& found,
                            std::string_view path);

// Stands in for the page at / when the node cannot be read in time. Its script turns it into the
// real page.
std::string RenderOverviewUnavailable();

// What they have inline, for their content security policy.
std::string_view OverviewStyle();
std::string_view OverviewScript();

}  // namespace gputally
