#pragma once

#include <filesystem>
#include <string>

#include "e2e/harness/daemon.h"
#include "support/spelling.h"

// What the tests of owners share.
namespace gputally::owner_test {

inline constexpr char kBusy[] = "gputally_owner_busy_seconds_total";
inline constexpr char kHeld[] = "gputally_owner_held_seconds_total";
inline constexpr char kEnergy[] = "gputally_owner_energy_joules_total";
inline constexpr char kMemory[] = "gputally_owner_memory_bytes";
inline constexpr char kProcesses[] = "gputally_owner_processes";
inline constexpr char kSplit[] = "gputally_gpu_split_seconds_total";
inline constexpr char kIdleEnergy[] = "gputally_gpu_idle_energy_joules_total";

// Eight GPUs read ten times a second would starve a sanitized daemon on a small machine.
inline DaemonOptions Paced(DaemonOptions options = {}) {
  options.settings.try_emplace("collect.interval", "500ms");
  return options;
}

inline DaemonOptions WithJobMap(const FakeNode& node, DaemonOptions options = {}) {
  std::filesystem::create_directory(node.files() / "jobs");
  options.settings["owners.job_map_dir"] = node.files() / "jobs";
  return options;
}

}  // namespace gputally::owner_test
