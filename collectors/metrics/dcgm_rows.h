#pragma once

#include <optional>
#include <vector>

#include "metrics/builder.h"
#include "model/node.h"

namespace gputally {

// What one pod uses of a device that it shares with other pods.
struct PodUse {
  std::optional<double> busy;  // Its busy share of the latest interval.
  std::optional<double> part;  // Its part of all the owners' busy time in that interval.
  std::optional<double> memory;
};

// What dcgm-exporter gives a series in each family: a GPU, or instead each of its MIG instances.
// Where pods share one, each has a row.
struct DcgmRow {
  const Gpu* gpu = nullptr;
  const MigInstance* instance = nullptr;
  std::vector<Labels> copies;     // One for each Slurm job on it, and at least one.
  std::optional<PodUse> pod_use;  // Only if several pods share the device.

  const Tally& own() const { return instance != nullptr ? instance->tally : gpu->tally; }
  const Rates& own_rates() const { return instance != nullptr ? instance->rates : gpu->rates; }
};

// Valid until the node changes.
std::vector<DcgmRow> DcgmRows(const Node& node);

}  // namespace gputally
