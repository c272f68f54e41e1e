#pragma once

#include <string>
#include <string_view>

#include "model/node.h"
#include "overview/history.h"

namespace gputally {

// The HTML page at /. It is whole without its script, and links only by relative address. `now` is
// the wall clock at Node::now.
std::string RenderOverview(const Node& node, const History& history, WallTime now);

// Stands in for it when the node cannot be read in time. Its script turns it into the real page.
std::string RenderOverviewUnavailable();

// What both have inline, for their content security policy.
std::string_view OverviewStyle();
std::string_view OverviewScript();

}  // namespace gputally
