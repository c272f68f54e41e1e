#include "model/accounting/attribution.h"

#include <algorithm>
#include <set>

namespace gputally {
namespace {

// Drawing a desktop takes less of a GPU than this.
constexpr double kBackgroundWorksFrom = 0.05;

Tenant Nobody() { return {.owner = Owner::Unknown()}; }

double Sum(const Shares& shares) {
  double sum = 0;
  for (const auto& [tenant, share] : shares) sum += share;
  return sum;
}

std::optional<double> MeanWatts(const std::vector<Slice>& slices) {
  double joules = 0;
  double seconds = 0;
  for (const Slice& slice : slices) {
    if (!slice.listed || slice.joules <= 0) continue;
    joules += slice.joules;
    seconds += Seconds(slice.end - slice.start);
  }
  return seconds > 0 ? std::optional(joules / seconds) : std::nullopt;
}

class Attributor {
 public:
  Attributor(const Usage& usage, std::span<const Allocation> allocations,
             const std::set<std::string>& awaited, const std::function<Tenant(Tenant)>& publish)
      : usage_(usage), allocations_(allocations), awaited_(awaited), publish_(publish) {}

  void ChargeSlice(const Slice& slice, double joules) {
    const std::vector<HeldInterval> intervals =
        HeldIntervals(Holders(slice), slice.start, slice.end);
    bill_.held_intervals.insert(bill_.held_intervals.end(), intervals.begin(), intervals.end());
    const Shares held = HeldSeconds(intervals);
    for (const auto& [tenant, seconds] : held) bill_.charges[tenant].held += seconds;
    if (slice.listed) bill_.watched_seconds += Seconds(slice.end - slice.start);
    if (slice.start < slice.end) NotePeaks(Holders(slice));

    const bool partitioned = std::ranges::any_of(
        held, [](const auto& entry) { return entry.first.instance != kWholeGpu; });
    if (slice.busy > 0) {
      for (const auto& [tenant, share] : BusyShares(slice)) {
        bill_.charges[tenant].busy += slice.busy * share;
        bill_.charges[tenant].joules += joules * share;
      }
    } else if (!slice.listed || partitioned) {
      if (joules > 0) bill_.charges[Nobody()].joules += joules;
    } else {
      double rest = joules;
      for (const auto& [tenant, seconds] : held) {
        const double part = joules * seconds / Seconds(slice.end - slice.start);
        bill_.charges[tenant].joules += part;
        rest -= part;
      }
      // What rounding leaves over would give a report a row for nothing.
      if (rest > 1e-12 * joules) bill_.idle_joules += rest;
    }
  }

  Bill Finish() && {
    for (const Allocation& each : allocations_) {
      if (each.end != Time::max()) continue;
      // A job that was given a whole MIG board shows on the instances that it uses.
      bool on_instance = false;
      for (size_t i = 0; i < usage_.processes.size(); ++i) {
        const GpuProcess& process = usage_.processes[i];
        if (!process.running || !IsOnInstanceOf(each, TenantOf(i))) continue;
        on_instance = true;
        bill_.charges[publish_(TenantOf(i))].allocated = true;
      }
      if (on_instance) continue;
      Charge& charge = bill_.charges[publish_({each.instance, each.owner, each.job})];
      charge.processes = 0;
      charge.allocated = true;
    }
    const std::vector<size_t> holders =
        usage_.slices.empty() ? std::vector<size_t>() : Holders(usage_.slices.back());
    for (size_t i = 0; i < usage_.processes.size(); ++i) {
      const GpuProcess& process = usage_.processes[i];
      if (!process.running) continue;
      Charge& charge = bill_.charges[publish_(TenantOf(i))];
      charge.processes = charge.processes.value_or(0) + 1;
      if (process.memory) charge.memory = charge.memory.value_or(0) + *process.memory;
      if (!process.background || std::ranges::count(holders, i) > 0) {
        charge.allocated = charge.allocated.value_or(false);
      }
    }
    return std::move(bill_);
  }

 private:
  static bool IsOnInstanceOf(const Allocation& board, const Tenant& tenant) {
    return board.instance == kWholeGpu && tenant.instance != kWholeGpu && tenant.job == board.job;
  }

  // Of processes that were on the GPU together.
  void NotePeaks(const std::vector<size_t>& processes) {
    std::map<Tenant, std::optional<double>> sums;
    for (const size_t i : processes) {
      const GpuProcess& process = usage_.processes.at(i);
      std::optional<double>& sum = sums[publish_(TenantOf(i))];
      if (const auto peak = std::max(process.peak_memory, process.memory))
        sum = sum.value_or(0) + *peak;
    }
    for (const auto& [tenant, sum] : sums) {
      Charge& charge = bill_.charges[tenant];
      charge.had_process = true;
      charge.peak_memory = std::max(charge.peak_memory, sum);
    }
  }

  static double BusyRatio(const Slice& slice) {
    return slice.busy > 0 ? slice.busy / std::max(slice.busy, Seconds(slice.end - slice.start)) : 0;
  }

  Tenant TenantOf(size_t position) const {
    const GpuProcess& process = usage_.processes.at(position);
    return {process.instance, process.identity.owner, process.identity.job};
  }

  Claim ClaimOfProcess(const Tenant& tenant) const {
    const Owner& owner = tenant.owner;
    // Until Slurm has answered, a job is taken to have been given the GPU that it uses.
    if (awaited_.contains(owner.slurm_job)) return Claim::kGiven;
    Claim claim = Claim::kTaken;
    for (const Allocation& each : allocations_) {
      if (IsOnInstanceOf(each, tenant)) claim = std::max(claim, ClaimOf(each));
      if (ClaimOf(each) == Claim::kPod && !owner.slurm_job.empty() && !owner.pod.empty())
        claim = std::max(claim, Claim::kJobInPod);
    }
    return claim;
  }

  bool AllAreBackground(const std::vector<size_t>& processes) const {
    return std::ranges::all_of(processes,
                               [&](size_t i) { return usage_.processes.at(i).background; });
  }

  // A background process counts only while it works. Where it is alone, the GPU's load is its own.
  std::vector<size_t> Holders(const Slice& slice) const {
    const bool alone = AllAreBackground(slice.candidates);
    std::vector<size_t> holders = slice.holders;
    std::erase_if(holders, [&](size_t i) {
      const GpuProcess& process = usage_.processes.at(i);
      const double load = process.activity.value_or(alone ? 1 : 0);
      return process.background && std::min(load, BusyRatio(slice)) < kBackgroundWorksFrom;
    });
    return holders;
  }

  // Who held the GPU between two times: those to whom it was given, or else these processes'
  // owners.
  std::vector<HeldInterval> HeldIntervals(const std::vector<size_t>& processes, Time from,
                                          Time to) {
    if (from >= to) return {};
    std::map<std::pair<int, JobId>, size_t> one_of_each_job;
    for (const size_t i : processes) {
      const GpuProcess& process = usage_.processes.at(i);
      one_of_each_job.try_emplace({process.instance, process.identity.job}, i);
    }
    std::vector<HeldInterval> running;
    running.reserve(one_of_each_job.size());
    for (const auto& [job, i] : one_of_each_job) {
      const Tenant tenant = TenantOf(i);
      running.push_back({tenant, from, to, ClaimOfProcess(tenant)});
      bill_.process_intervals.push_back({publish_(tenant), from, to});
    }
    std::vector<HeldInterval> intervals = running;
    std::vector<HeldInterval> claims = running;
    for (const Allocation& each : allocations_) {
      const HeldInterval& given =
          claims.emplace_back(HeldInterval{{each.instance, each.owner, each.job},
                                           std::max(from, each.start.value_or(from)),
                                           std::min(to, each.end),
                                           ClaimOf(each)});
      const auto uses_it = [&](const HeldInterval& use) {
        return IsOnInstanceOf(each, use.tenant);
      };
      for (HeldInterval& part : Without(given, running, uses_it))
        intervals.push_back(std::move(part));
    }
    intervals = WithoutOutranked(intervals, std::move(claims));
    for (HeldInterval& interval : intervals) interval.tenant = publish_(std::move(interval.tenant));
    return intervals;
  }

  // For busy time that no process explains: the only job that had been given the GPU, or nobody.
  Tenant Fallback(const Slice& slice) const {
    std::map<Claim, std::set<Tenant>> holders;
    for (const Allocation& each : allocations_) {
      if (each.source != AllocationSource::kLease && each.instance == kWholeGpu &&
          each.start <= slice.end && each.end >= slice.start) {
        holders[ClaimOf(each)].insert({kWholeGpu, each.owner, each.job});
      }
    }
    if (holders.empty() || holders.rbegin()->second.size() > 1) return Nobody();
    return publish_(*holders.rbegin()->second.begin());
  }

  // Shares that sum to 1.
  Shares BusyShares(const Slice& slice) {
    Shares weights;
    std::set<Tenant> departed;
    const bool alone = AllAreBackground(slice.candidates);
    for (const size_t i : slice.candidates) {
      const GpuProcess& process = usage_.processes.at(i);
      if (process.background && !alone && process.activity.value_or(0) == 0) continue;
      const Tenant tenant = publish_(TenantOf(i));
      weights[tenant] += process.activity.value_or(0);
      if (!process.running && !process.activity) departed.insert(tenant);
    }
    if (weights.size() == 1) return {{weights.begin()->first, 1}};

    // The driver forgets a process that has exited, so it gets what the others do not explain.
    const double unexplained = std::max(0.0, BusyRatio(slice) - Sum(weights));
    for (const Tenant& tenant : departed) {
      weights[tenant] += unexplained / static_cast<double>(departed.size());
    }
    const double sum = Sum(weights);
    if (sum <= 0) return {{weights.empty() ? Fallback(slice) : Nobody(), 1}};
    for (auto& [tenant, weight] : weights) {
      weight /= sum;
      bill_.charges[tenant].estimated += slice.busy * weight;
    }
    bill_.split_seconds += slice.busy;
    return weights;
  }

  const Usage& usage_;
  std::span<const Allocation> allocations_;
  const std::set<std::string>& awaited_;
  const std::function<Tenant(Tenant)>& publish_;
  Bill bill_;
};

}  // namespace

Bill Attribute(const Usage& usage, std::span<const Allocation> allocations,
               const std::set<std::string>& awaited, double joules,
               const std::function<Tenant(Tenant)>& publish) {
  const double watts = MeanWatts(usage.slices).value_or(1);
  // Power is not read during an outage, but the counter's joules cover it.
  const auto weight = [&](const Slice& slice) {
    return slice.listed && slice.joules > 0 ? slice.joules
                                            : watts * Seconds(slice.end - slice.start);
  };
  double total = 0;
  for (const Slice& slice : usage.slices) total += weight(slice);

  Attributor attributor(usage, allocations, awaited, publish);
  for (const Slice& slice : usage.slices) {
    attributor.ChargeSlice(slice, total > 0 ? joules * weight(slice) / total : 0);
  }
  // As after a restart of the driver child: the counter went on while nobody looked.
  if (total <= 0) attributor.ChargeSlice({.listed = false}, joules);
  return std::move(attributor).Finish();
}

}  // namespace gputally
