#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/inventory/report.h"
#include "sampler/sample_clock.h"
#include "sources/nvml/board.h"

namespace gputally::nvml {

// The compute, graphics and MPS processes of a GPU, each once and without its identity; nothing if
// the driver will not tell. `instances` are the handles of its MIG instances by id, if it has any.
// Graphics-only processes are marked as background.
std::optional<std::vector<GpuProcess>> ListProcesses(Board& board,
                                                     const std::multimap<int, Device>& instances);

// Fills in the activity of those that the driver saw at work since `since`. If it will not tell,
// all get 0, so that none is blamed for the busy time merely because it has exited.
void ReadActivity(Board& board, const SampleClock& clock, Time since,
                  std::vector<GpuProcess>& processes);

}  // namespace gputally::nvml
