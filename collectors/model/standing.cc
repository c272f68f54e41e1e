#include "model/standing.h"

#include <algorithm>
#include <tuple>

#include "model/devices/work.h"
#include "model/scheduler/placement.h"

namespace gputally {
namespace {

using enum Standing;

Standing OfSilentGpu(const Node& node, const Gpu& gpu) {
  const DriverStatus driver = node.devices().driver().status;
  if (gpu.health.Stands(Reason::kMissing)) return kMissing;
  if (driver == DriverStatus::kHung) return kHung;
  if (DriverHasFailed(node)) return kNoDriver;
  if (driver == DriverStatus::kOk) {
    if (gpu.absence == Absence::kLost) return kLost;
    if (gpu.absence != Absence::kUnheard || gpu.health.Stands(Reason::kDown)) return kHung;
  }
  if (gpu.health.Stands(Reason::kDrained)) return kDrained;
  if (!gpu.health.Faults().empty()) return kUnhealthy;
  if (driver == DriverStatus::kPaused) return kPaused;
  return driver == DriverStatus::kAsleep ? kAsleep : kStarting;
}

// A checkpoint's few idle seconds are no waste, and would stand beside a high busy share.
bool HasLongBeenIdle(const Node& node, const Gpu& gpu) {
  return node.accounting().TotalsOf(gpu).held_idle_seconds >= 1 &&
         gpu.RecentLoad(node.now()).value_or(1) <= kIdleBelow;
}

}  // namespace

bool DriverHasFailed(const Node& node) {
  const DriverStatus status = node.devices().driver().status;
  const bool needs_none = node.devices().AllGpus().empty() && node.devices().pci_gpus() == 0;
  return status != DriverStatus::kOk && status != DriverStatus::kStarting &&
         status != DriverStatus::kPaused && status != DriverStatus::kAsleep && !needs_none;
}

Standing StandingOf(const Node& node, const Gpu& gpu) {
  if (!gpu.up()) return OfSilentGpu(node, gpu);
  if (const std::vector<Reason> reasons = gpu.UnhealthyReasons(); !reasons.empty())
    return reasons == std::vector{Reason::kDrained} ? kDrained : kUnhealthy;
  if (gpu.condition == GpuCondition::kAsleep) return kAsleep;
  if (gpu.stall.stalled()) return kStalled;

  Candidate candidate{&gpu,
                      {gpu, node.scheduler().leases().On(gpu.identity.uuid),
                       node.accounting().AllocationsOn(gpu), node.now()},
                      node.scheduler().queue().Keeps(gpu.number)};
  const Placement placement = Place({&candidate}, {.exclusive = true}, {}, node.host().memory());
  if (placement.rejections.empty()) return kFree;
  if (candidate.occupancy.SeenBy({}, {}).users > 0)
    return HasLongBeenIdle(node, gpu) ? kHeldIdle : kInUse;
  switch (placement.rejections.front().obstacle) {
    case Obstacle::kAwaited:
      return kAwaited;
    case Obstacle::kMigMode:
      return kMig;
    case Obstacle::kProhibited:
      return kProhibited;
    default:
      return gpu.rates.busy() > kIdleBelow ? kInUse : kUnknown;
  }
}

std::vector<Trouble> TroublesOf(const Node& node, const Gpu& gpu, WallTime now) {
  std::vector<Trouble> troubles;
  const Standing standing = StandingOf(node, gpu);
  const bool is_down = standing == kHung || standing == kLost || standing == kNoDriver;
  if (is_down) {
    const Term<Standing>& term = TermOf(standing);
    const WallTime since = Moment{node.now(), now}.WallAt(gpu.down_since.value_or(node.now()));
    troubles.push_back({std::string(term.name), std::string(term.meaning), std::string(term.remedy),
                        since, node.accounting().OwnersAt(gpu.identity.uuid, since)});
  }
  for (const GpuHealth::Problem& problem : gpu.health.problems()) {
    const Fault& fault = problem.fault;
    std::vector<Owner> owners = problem.stands
                                    ? node.OwnersStruckBy(gpu, fault)
                                    : node.accounting().OwnersAt(gpu.identity.uuid, fault.since);
    if (fault.reason != Reason::kDown || (!is_down && standing != kMissing)) {
      troubles.push_back({TitleOf(fault), Explain(fault), std::string(TermOf(fault.reason).remedy),
                          fault.since, std::move(owners)});
    } else if (is_down) {
      // The fault may be older than this daemon.
      troubles.front().since = fault.since;
      troubles.front().owners = std::move(owners);
    }
  }
  return troubles;
}

std::vector<const Ledger::Accounts::value_type*> OwnersOn(const Node& node, const Gpu& gpu) {
  using Entry = Ledger::Accounts::value_type;
  std::vector<const Entry*> present;
  for (const Entry& entry : node.accounting().AccountsOn(gpu)) {
    if (entry.second.total.processes) present.push_back(&entry);
  }
  std::ranges::sort(present, [](const Entry* a, const Entry* b) {
    return std::tie(b->second.total.memory, a->first) < std::tie(a->second.total.memory, b->first);
  });
  return present;
}

std::string WhyNoBudget(const Host& host) {
  if (host.UsableMemory()) return "";
  const Source cause = host.memory().limit_unknown ? Source::kCgroup : Source::kMeminfo;
  const auto state = host.sources().find(cause);
  if (state != host.sources().end() && !state->second.up()) return state->second.failure;
  return cause == Source::kCgroup ? "the limit of memory.cgroup has not been read yet"
                                  : "the host's memory has not been read yet";
}

}  // namespace gputally
