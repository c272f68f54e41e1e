#include "model/gpu_state.h"

#include <algorithm>

#include "model/devices/verdict.h"
#include "model/devices/work.h"
#include "model/scheduler/occupancy.h"

namespace gputally {
namespace {

// Of the GPU's memory, and of its time.
constexpr double kMuch = 0.1;

// A board in MIG mode has no busy time, but from Hopper on its instances tell of their activity.
std::optional<double> LatestLoad(const Gpu& gpu) {
  std::optional<double> load = gpu.rates.busy();
  for (const auto& [id, instance] : gpu.instances) {
    load = std::max(load, instance.rates[Reading::kGraphicsActive]);
  }
  return load;
}

}  // namespace

std::optional<GpuState> StateOf(const Node& node, const Gpu& gpu) {
  if (Judge(node.devices(), /*ready=*/true, &gpu).kind == Verdict::Kind::kUnfit)
    return GpuState::kUnfit;
  if (gpu.condition != GpuCondition::kAnswering) return std::nullopt;
  if (gpu.stall.stalled()) return GpuState::kStalled;

  const Occupancy occupancy(gpu, node.scheduler().leases().On(gpu.identity.uuid),
                            node.accounting().AllocationsOn(gpu), node.now());
  const bool held = occupancy.SeenBy({}, {}).users > 0;
  if (!held && occupancy.vacant()) return GpuState::kFree;
  const std::optional<double> load = LatestLoad(gpu);
  if (load > kIdleBelow || gpu.UsesVideoEngines()) return GpuState::kWorking;
  if (!held) return std::nullopt;
  // With no load to go by, a process is taken to work.
  return load || occupancy.vacant() ? GpuState::kHeldIdle : GpuState::kWorking;
}

std::optional<double> IdleMemoryOf(const Node& node, const Gpu& gpu,
                                   const Ledger::Account& account) {
  const std::optional<double> memory = account.total.memory;
  const std::optional<double> total = gpu.tally[Reading::kMemoryTotal];
  if (!memory || !total || !account.has_busy) return std::nullopt;
  const bool idle = account.idle_seconds > 0 && !gpu.UsesVideoEngines() &&
                    account.idle_seconds >= Seconds(node.devices().graces().stall);
  return idle && *memory >= kMuch * *total && gpu.rates.busy() >= kMuch ? *memory : 0;
}

}  // namespace gputally
