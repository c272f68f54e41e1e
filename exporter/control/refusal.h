#pragma once

#include <string>

#include "model/node.h"

namespace gputally {

// Why a job cannot start, as one line of the protocol: a summary, and the reason for each GPU.
std::string ExplainRefusal(const Node& node, const Audience& audience, const Pool& pool,
                           const JobRequest& request, const Placement& placement);

// Why the pool has no device at all.
std::string ExplainEmpty(const Node& node, const Pool& pool);

// Why a pool that has devices can offer none.
std::string ExplainAllDown(const Node& node, const Pool& pool);

}  // namespace gputally
