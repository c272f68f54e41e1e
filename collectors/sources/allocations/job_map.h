#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/accounting/allocation.h"

namespace gputally {

// A GPU by index, or one of its MIG instances, as a job-mapping file's name gives it.
struct JobSlot {
  int gpu = 0;
  int instance = kWholeGpu;
  auto operator<=>(const JobSlot&) const = default;
};

using JobMap = std::map<JobSlot, std::vector<std::string>>;

// Reads a folder in dcgm-exporter's job-mapping format: a file named "INDEX" or "INDEX.INSTANCE"
// with a job id a line. Skips all but regular files. Skips what lies past its limits too, and then
// names the limit in `left_out`. May block. Throws std::runtime_error if the folder cannot be
// listed.
JobMap ReadJobMap(const std::string& directory, std::string* left_out = nullptr);

std::vector<Allocation> AllocationsOf(const JobMap& map);

}  // namespace gputally
