#include "model/assessment.h"

#include <algorithm>
#include <tuple>

#include "model/health/remedy.h"
#include "model/health/verdict.h"
#include "model/inventory/work.h"
#include "model/scheduler/occupancy.h"

namespace gputally {
namespace {

using enum DisplayState;

DisplayState OfSilentGpu(const Node& node, const Gpu& gpu) {
  const DriverStatus driver = node.devices().driver().status;
  if (std::ranges::count(gpu.UnhealthyReasons(), Reason::kMissing) > 0) return kMissing;
  if (driver == DriverStatus::kHung) return kHung;
  if (DriverHasFailed(node)) return kNoDriver;
  if (driver == DriverStatus::kOk) {
    if (gpu.absence == Absence::kLost) return kLost;
    if (gpu.absence != Absence::kUnheard || gpu.health.Has(Reason::kDown)) return kHung;
  }
  if (gpu.health.Has(Reason::kDrained)) return kDrained;
  if (!gpu.health.Faults().empty()) return kUnhealthy;
  if (driver == DriverStatus::kPaused) return kPaused;
  return driver == DriverStatus::kAsleep ? kAsleep : kStarting;
}

// A checkpoint's few idle seconds are no waste, and nor are a job's first, so the whole last minute
// counts.
bool HasLongBeenIdle(const Node& node, const Gpu& gpu, std::optional<double> held_idle_seconds) {
  const std::optional<double> load = gpu.RecentLoad(node.now());
  if (!load) return held_idle_seconds >= 60;
  return *load <= kIdleBelow && !gpu.UsesVideoEngines() &&
         held_idle_seconds.value_or(60) >= std::max(1.0, Seconds(node.devices().graces().idle));
}

// What is being made of a GPU that answers, whatever its health: kFree, kInUse, kHeldIdle, kStalled
// or kUnknown.
DisplayState UseOf(const Node& node, const Gpu& gpu, std::optional<double> held_idle_seconds) {
  if (gpu.stall.stalled()) return kStalled;
  const Occupancy occupancy(gpu, node.scheduler().leases().On(gpu.identity.uuid),
                            node.accounting().AllocationsOn(gpu), node.now());
  if (occupancy.SeenBy({}, {}).users > 0)
    return HasLongBeenIdle(node, gpu, held_idle_seconds) ? kHeldIdle : kInUse;
  if (occupancy.vacant()) return kFree;
  return gpu.rates.busy() > kIdleBelow || gpu.UsesVideoEngines() ? kInUse : kUnknown;
}

// Sickness is shown in place of the use, and so is what keeps `gputally run` off a free GPU.
DisplayState DisplayOf(const Node& node, const Gpu& gpu, DisplayState use) {
  if (!gpu.up()) return OfSilentGpu(node, gpu);
  if (const std::vector<Reason> reasons = gpu.UnhealthyReasons(); !reasons.empty())
    return reasons == std::vector{Reason::kDrained} ? kDrained : kUnhealthy;
  if (gpu.condition == GpuCondition::kAsleep) return kAsleep;
  if (use != kFree && use != kUnknown) return use;
  if (gpu.tally[Reading::kMigEnabled] == 1) return kMig;
  if (gpu.tally[Reading::kComputeMode] == kComputeModeProhibited) return kProhibited;
  return use == kFree && node.scheduler().queue().Keeps(gpu.number) ? kAwaited : use;
}

}  // namespace

bool DriverHasFailed(const Node& node) {
  const DriverStatus status = node.devices().driver().status;
  const bool needs_none = node.devices().AllGpus().empty() && node.devices().pci_gpus() == 0;
  return status != DriverStatus::kOk && status != DriverStatus::kStarting &&
         status != DriverStatus::kPaused && status != DriverStatus::kAsleep && !needs_none;
}

Assessment Assess(const Node& node, const Gpu& gpu) {
  Assessment assessment;
  const bool measured = gpu.RecentLoad(node.now()) || gpu.tally[Reading::kMigEnabled] == 1;
  if (measured && node.accounting().enabled())
    assessment.held_idle_seconds = node.accounting().TotalsOf(gpu).held_idle_seconds;
  const DisplayState use = gpu.condition == GpuCondition::kAnswering
                               ? UseOf(node, gpu, assessment.held_idle_seconds)
                               : kUnknown;
  assessment.display = DisplayOf(node, gpu, use);
  if (Judge(node.devices(), /*ready=*/true, &gpu).kind == Verdict::Kind::kUnfit) {
    assessment.metric_state = "unfit";
  } else if (use != kUnknown) {
    assessment.metric_state = use == kInUse ? "working" : NameOf(use);
  }
  return assessment;
}

std::vector<Trouble> TroublesOf(const Node& node, const Gpu& gpu, WallTime now) {
  std::vector<Trouble> troubles;
  const DisplayState state = Assess(node, gpu).display;
  const bool is_down = state == kHung || state == kLost || state == kNoDriver;
  if (is_down) {
    const Term<DisplayState>& term = TermOf(state);
    const WallTime since =
        Moment{node.now(), now}.WallAt(gpu.health.down_since().value_or(node.now()));
    troubles.push_back({std::string(term.name), std::string(term.meaning),
                        RemedyFor(gpu, {Reason::kDown, 0, node.devices().OutageDetail()}), since,
                        node.accounting().OwnersAt(gpu.identity.uuid, since)});
  }
  for (const Problem& problem : gpu.health.problems()) {
    const Fault& fault = problem.fault;
    std::vector<Owner> owners = problem.active
                                    ? node.OwnersAtFault(gpu, fault)
                                    : node.accounting().OwnersAt(gpu.identity.uuid, fault.since);
    if (fault.reason != Reason::kDown || (!is_down && state != kMissing)) {
      troubles.push_back(
          {TitleOf(fault), Explain(fault), RemedyFor(gpu, fault), fault.since, std::move(owners)});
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

std::optional<double> IdleMemoryOf(const Node& node, const Gpu& gpu,
                                   const Ledger::Account& account) {
  constexpr double kMuch = 0.1;  // Of the GPU's memory, and of its time.
  const std::optional<double> memory = account.total.memory;
  const std::optional<double> total = gpu.tally[Reading::kMemoryTotal];
  if (!memory || !total || !account.has_busy) return std::nullopt;
  const bool idle = account.idle_seconds > 0 && !gpu.UsesVideoEngines() &&
                    account.idle_seconds >= Seconds(node.devices().graces().stall);
  return idle && *memory >= kMuch * *total && gpu.rates.busy() >= kMuch ? *memory : 0;
}

std::vector<std::string> SlowedBy(const Gpu& gpu) {
  const auto is = [&](Reading reason) { return gpu.tally[reason] == 1; };
  std::vector<std::string> causes;
  if (is(Reading::kThrottledSwThermal) || is(Reading::kThrottledHwThermal))
    causes.emplace_back("heat");
  if (is(Reading::kThrottledHwPowerBrake)) causes.emplace_back("the power brake");
  if (is(Reading::kThrottledHwSlowdown) && causes.empty()) causes.emplace_back("the hardware");
  if (is(Reading::kThrottledSwPowerCap)) causes.emplace_back("its power cap");
  return causes;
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
