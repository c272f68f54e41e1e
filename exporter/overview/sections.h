#pragma once

#include "model/node.h"
#include "overview/history.h"
#include "overview/html.h"

// The page's sections, from top to bottom. One that has nothing to say is empty.
namespace gputally {

// The driver's state, which GPUs are free, and what is wrong.
Html Glance(const Node& node, WallTime now);
// A few words for the tab's title; empty if all is well.
std::string Headline(const Node& node);

Html Tiles(const Node& node);
Html Queue(const Node& node, WallTime now);
Html GpuCards(const Node& node);
Html UsageCard(const History& history);
Html RecentJobs(const History& history);
Html RecentEvents(const History& history);
Html Pools(const Node& node);
Html CudaProperties(const Node& node);

// For the page that finds jobs too. `up` leads from the page to the root.
Html ReceiptBody(const RecentJob& receipt);
Html JobSearch(std::string_view query, std::string_view up);
Html FoundJobsCards(const FoundJobs& found, std::string_view up);

}  // namespace gputally
