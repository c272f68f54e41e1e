#include "model/scheduler/placement.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "model/inventory/uuid.h"

namespace gputally {
namespace {

bool IsVisible(const Gpu& gpu, const JobRequest& request) {
  const auto names_it = [&](const std::string& uuid) {
    return gpu.identity.uuid == uuid || CudaUuid(gpu.identity.uuid).starts_with(uuid);
  };
  return !request.visible || std::ranges::any_of(*request.visible, names_it);
}

std::optional<Rejection> Judge(const Gpu& gpu, const JobRequest& request,
                               const Occupancy::View& occupancy, const HostMemory& host) {
  using enum Obstacle;
  const auto wanted = static_cast<double>(request.memory);
  const std::optional<double> total =
      gpu.unified_memory ? host.physical : gpu.tally[Reading::kMemoryTotal];
  const std::optional<double> free =
      gpu.unified_memory ? host.available : gpu.tally[Reading::kMemoryFree];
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
  if (request.is_test ? !gpu.up() : !gpu.healthy()) return {{&gpu, kUnhealthy}};
  if (gpu.tally[Reading::kMigEnabled] == 1) return {{&gpu, kMigMode}};
  if (mode == kComputeModeProhibited) return {{&gpu, kProhibited}};
  if (wanted > 0 && !free) return {{&gpu, kMemoryUnknown}};
  if (request.exclusive && !request.is_test && !gpu.tally[Reading::kProcesses])
    return {{&gpu, kProcessesUnknown}};
  if (occupancy.exclusive) return {{&gpu, kLeasedExclusively}};
  if (alone && occupancy.given_to != nullptr) return {{&gpu, kGivenAway, 0, *occupancy.given_to}};
  if (alone && (request.is_test ? occupancy.leases : occupancy.users) > 0) return {{&gpu, kInUse}};
  if (left < wanted) return {{&gpu, kMemoryTaken, left}};
  return std::nullopt;
}

// The least is the best.
auto RankOf(const Candidate& candidate, const Occupancy::View& view) {
  enum class Claim { kOwn, kNobodys, kAnothers };
  Claim claim = view.given_to != nullptr ? Claim::kAnothers : Claim::kNobodys;
  if (view.own_allocation) claim = Claim::kOwn;
  const double load = candidate.occupancy.load();
  // An unstarted lease is load to come, and the load of a vacant GPU is that of a job that has
  // left. Loads are first compared in tenths, so that noise does not outweigh the number of users.
  return std::tuple(claim, view.unstarted, !candidate.occupancy.vacant(), std::lround(load * 10),
                    view.users, load, candidate.gpu->number);
}

using Rank = decltype(RankOf(std::declval<Candidate>(), {}));

}  // namespace

bool Placement::IsPossible(const JobRequest& request) const {
  const size_t curable = std::ranges::count_if(
      rejections, [](const Rejection& each) { return each.obstacle >= Obstacle::kUnhealthy; });
  return suitable.size() + curable >= request.gpus;
}

std::vector<const Gpu*> Placement::Awaited(const JobRequest& request) const {
  std::vector<const Gpu*> gpus = suitable;
  for (const Rejection& each : rejections) {
    if (each.obstacle >= Obstacle::kLeasedExclusively) gpus.push_back(each.gpu);
  }
  if (gpus.size() < request.gpus) gpus.clear();
  return gpus;
}

Placement Place(const std::vector<Candidate*>& candidates, const JobRequest& request,
                const Owner& owner, const HostMemory& host_memory) {
  Placement placement;
  std::vector<std::pair<Rank, const Gpu*>> ranked;
  for (const Candidate* candidate : candidates) {
    const Gpu* gpu = candidate->gpu;
    const Occupancy::View occupancy = candidate->occupancy.SeenBy(
        request.lineage,
        request.ending_job.empty() ? owner : Owner{.slurm_job = request.ending_job});
    if (const std::optional<Rejection> rejection = Judge(*gpu, request, occupancy, host_memory)) {
      placement.rejections.push_back(*rejection);
    } else if (candidate->awaited && !occupancy.own_lease && !occupancy.own_allocation) {
      // A step of a running job need not queue. If it did, it could wait behind a job that waits
      // for that running job to end.
      placement.rejections.push_back({gpu, Obstacle::kAwaited});
    } else {
      ranked.emplace_back(RankOf(*candidate, occupancy), gpu);
    }
  }
  std::ranges::sort(ranked);
  for (const auto& [rank, gpu] : ranked) placement.suitable.push_back(gpu);
  return placement;
}

}  // namespace gputally
