#include "model/scheduler/placement.h"

#include <algorithm>
#include <tuple>

namespace gputally {
namespace {

bool Contains(const std::vector<ProcessId>& lineage, const ProcessId& process) {
  return std::ranges::find(lineage, process) != lineage.end();
}

struct Occupancy {
  int users = 0;  // Leases, and processes outside any lease.
  bool exclusive = false;
  bool own = false;     // The caller or one of its ancestors has a lease here.
  double promised = 0;  // Memory that leases have yet to take.
};

Occupancy OccupancyOf(const Node& node, const Gpu& gpu, const JobRequest& request) {
  Occupancy occupancy;
  const std::vector<const Lease*> leases = node.leases.On(gpu.identity.uuid);
  for (const Lease* lease : leases) {
    if (Contains(request.lineage, lease->process)) {
      occupancy.own = true;
      continue;
    }
    double taken = 0;
    for (const GpuProcess& process : gpu.processes) {
      if (Contains(process.identity.lineage, lease->process)) taken += process.memory.value_or(0);
    }
    ++occupancy.users;
    occupancy.exclusive |= lease->exclusive;
    occupancy.promised += std::max(0.0, static_cast<double>(lease->memory) - taken);
  }
  for (const GpuProcess& process : gpu.processes) {
    const std::vector<ProcessId>& lineage = process.identity.lineage;
    const bool counted = std::ranges::any_of(leases, [&](const Lease* lease) {
      return Contains(lineage, lease->process) && !Contains(request.lineage, lease->process);
    });
    if (!counted) ++occupancy.users;
  }
  return occupancy;
}

bool IsVisible(const Gpu& gpu, const JobRequest& request) {
  const auto names_it = [&](const std::string& uuid) {
    return gpu.identity.uuid.starts_with(uuid);
  };
  return !request.visible || std::ranges::any_of(*request.visible, names_it);
}

std::optional<Rejection> Judge(const Gpu& gpu, const JobRequest& request,
                               const Occupancy& occupancy) {
  using enum Obstacle;
  const auto wanted = static_cast<double>(request.memory);
  const std::optional<double> total = gpu.tally[Reading::kMemoryTotal];
  const std::optional<double> free = gpu.tally[Reading::kMemoryFree];
  const std::optional<double> mode = gpu.tally[Reading::kComputeMode];
  const double usable = total.value_or(0) - gpu.tally[Reading::kMemoryReserved].value_or(0);
  // With no list of processes, nobody knows whether what is in use is what was promised.
  const double unpromised = gpu.tally[Reading::kProcesses]
                                ? free.value_or(0) - occupancy.promised
                                : std::min(free.value_or(0), usable - occupancy.promised);
  const double left = std::max(0.0, unpromised);
  const bool alone = request.exclusive || mode == kComputeModeExclusiveProcess;

  if (!IsVisible(gpu, request)) return {{&gpu, kNotVisible}};
  if (total && usable < wanted) return {{&gpu, kTooSmall, usable}};
  if (!gpu.UnhealthyReasons().empty()) return {{&gpu, kUnhealthy}};
  if (gpu.tally[Reading::kMigEnabled] == 1) return {{&gpu, kMigMode}};
  if (mode == kComputeModeProhibited) return {{&gpu, kProhibited}};
  if (wanted > 0 && !free) return {{&gpu, kMemoryUnknown}};
  if (request.exclusive && !gpu.tally[Reading::kProcesses]) return {{&gpu, kProcessesUnknown}};
  if (occupancy.exclusive) return {{&gpu, kLeasedExclusively}};
  if (alone && occupancy.users > 0) return {{&gpu, kInUse}};
  if (left < wanted) return {{&gpu, kMemoryTaken, left}};
  return std::nullopt;
}

}  // namespace

bool Placement::IsPossible(const JobRequest& request) const {
  const size_t curable = std::ranges::count_if(
      rejections, [](const Rejection& each) { return each.obstacle >= Obstacle::kUnhealthy; });
  return suitable.size() + curable >= request.gpus;
}

std::vector<std::string> Placement::Awaited(const JobRequest& request) const {
  std::vector<std::string> uuids;
  uuids.reserve(suitable.size() + rejections.size());
  for (const Gpu* gpu : suitable) uuids.push_back(gpu->identity.uuid);
  for (const Rejection& each : rejections) {
    if (each.obstacle >= Obstacle::kLeasedExclusively) uuids.push_back(each.gpu->identity.uuid);
  }
  if (uuids.size() < request.gpus) uuids.clear();
  return uuids;
}

Placement Place(const Node& node, const Pool& pool, const JobRequest& request,
                const std::set<std::string>& awaited, Time now) {
  Placement placement;
  std::vector<std::tuple<int, double, int, const Gpu*>> ranked;
  for (const std::string& uuid : pool.devices()) {
    const Gpu* gpu = node.FindGpu(uuid);
    const Occupancy occupancy = OccupancyOf(node, *gpu, request);
    if (const std::optional<Rejection> rejection = Judge(*gpu, request, occupancy)) {
      placement.rejections.push_back(*rejection);
    } else if (awaited.contains(uuid) && !occupancy.own) {
      // A step of a running job goes ahead, or it and a job that waits for its end would deadlock.
      placement.rejections.push_back({gpu, Obstacle::kAwaited});
    } else {
      // Unknown load is not idle.
      const double load =
          gpu->load.Recent(now).value_or(gpu->tally[Reading::kUtilization].value_or(1));
      ranked.emplace_back(occupancy.users, load, gpu->number, gpu);
    }
  }
  std::ranges::sort(ranked);
  for (const auto& entry : ranked) placement.suitable.push_back(std::get<const Gpu*>(entry));
  return placement;
}

}  // namespace gputally
