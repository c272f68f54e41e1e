#pragma once

#include <vector>

#include "metrics/builder.h"
#include "model/node.h"

namespace gputally {

// What dcgm-exporter gives a series in each family: a GPU, or instead each of its MIG instances.
struct DcgmRow {
  const Gpu* gpu = nullptr;
  const MigInstance* instance = nullptr;
  std::vector<Labels> copies;  // One for each Slurm job on it, and at least one.

  const Tally& own() const { return instance != nullptr ? instance->tally : gpu->tally; }
  const Rates& own_rates() const { return instance != nullptr ? instance->rates : gpu->rates; }
};

// Valid until the node changes.
std::vector<DcgmRow> DcgmRows(const Node& node);

}  // namespace gputally
