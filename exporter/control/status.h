#pragma once

#include <string>

#include "model/node.h"

namespace gputally {

// The GPUs with their owners and leases, as one line of JSON. What is unknown is null.
std::string StatusJson(const Node& node, WallTime now, bool with_processes);

// The GPUs and faults in such a line. Throws std::exception if it is none.
HealthRecord RecordInStatus(const std::string& status);

}  // namespace gputally
