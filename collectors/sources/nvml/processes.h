#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/devices/report.h"
#include "sources/nvml/board.h"

namespace gputally::nvml {

// The compute, graphics and MPS processes of a GPU, each once and without its identity; nothing if
// the driver will not tell. `instances` are the handles of its MIG instances by id, if it has any.
std::optional<std::vector<GpuProcess>> ListProcesses(Board& board,
                                                     const std::multimap<int, Device>& instances);

// Fills in the activity of those that the driver saw at work since `since`.
void ReadActivity(Board& board, Time since, std::vector<GpuProcess>& processes);

}  // namespace gputally::nvml
