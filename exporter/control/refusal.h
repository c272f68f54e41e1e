#pragma once

#include <string>

#include "model/scheduler/placement.h"

namespace gputally {

// Why a job cannot start, in one line: a summary, then "; GPU n: reason" for each that is
// unsuitable.
std::string ExplainRefusal(const Node& node, const Pool& pool, const JobRequest& request,
                           const Placement& placement);

// Why the pool has no device at all.
std::string ExplainEmpty(const Node& node, const Pool& pool);

// Why a pool that has devices can offer none.
std::string ExplainAllDown(const Node& node, const Pool& pool);

}  // namespace gputally
