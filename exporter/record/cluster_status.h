// What `gputally status` prints for a cluster.
#pragma once

#include <string>

#include "record/from_node.h"
#include "record/status.h"

namespace gputally {

// Leaves out the nodes that have no GPU, and no trouble with one.
std::string ClusterStatusScreen(const FromNodes<Status>& nodes);
nlohmann::ordered_json ClusterStatusJson(const FromNodes<Status>& nodes);

}  // namespace gputally
