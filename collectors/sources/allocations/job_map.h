#pragma once

#include <string>

#include "model/accounting/owner.h"

namespace gputally {

// Reads a folder in dcgm-exporter's job-mapping format: a file named "INDEX" or "INDEX.INSTANCE"
// with a job id a line. Skips all but regular files, and what lies past its bounds on sizes and
// counts. May block. Throws std::runtime_error if the folder cannot be listed.
JobMap ReadJobMap(const std::string& directory);

}  // namespace gputally
