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
             const std::function<Owner(Owner)>& publish)
      : usage_(usage), allocations_(allocations), publish_(publish) {}

  void ChargeSlice(const Slice& slice, double joules) {
    const std::vector<Stay> stays = Stays(Holders(slice), slice.start, slice.end);
    bill_.stays.insert(bill_.stays.end(), stays.begin(), stays.end());
    const Shares held = HeldSeconds(stays);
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
        bill_.charges[Published(TenantOf(i))].allocated = true;
      }
      if (on_instance) continue;
      Charge& charge = bill_.charges[Published({each.instance, each.owner})];
      charge.processes = 0;
      charge.allocated = true;
    }
    const std::vector<size_t> holders =
        usage_.slices.empty() ? std::vector<size_t>() : Holders(usage_.slices.back());
    for (size_t i = 0; i < usage_.processes.size(); ++i) {
      const GpuProcess& process = usage_.processes[i];
      if (!process.running) continue;
      Charge& charge = bill_.charges[Published(TenantOf(i))];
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
    return board.instance == kWholeGpu && tenant.instance != kWholeGpu &&
           tenant.owner == board.owner;
  }

  // Of processes that were on the GPU together.
  void NotePeaks(const std::vector<size_t>& processes) {
    std::map<Tenant, std::optional<double>> sums;
    for (const size_t i : processes) {
      const GpuProcess& process = usage_.processes.at(i);
      std::optional<double>& sum = sums[Published(TenantOf(i))];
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

  Tenant Published(Tenant tenant) const {
    return {tenant.instance, publish_(std::move(tenant.owner))};
  }

  Tenant TenantOf(size_t position) const {
    const GpuProcess& process = usage_.processes.at(position);
    return {process.instance, process.identity.owner};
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

  // Who held the GPU between two times: these processes' owners, and those to whom it was given.
  std::vector<Stay> Stays(const std::vector<size_t>& processes, Time from, Time to) const {
    std::vector<Stay> running;
    running.reserve(processes.size());
    for (const size_t i : processes) running.push_back({TenantOf(i), from, to});
    std::vector<Stay> stays = running;
    for (const Allocation& each : allocations_) {
      const Stay given{{each.instance, each.owner},
                       std::max(from, each.start.value_or(from)),
                       std::min(to, each.end)};
      const auto uses_it = [&](const Tenant& tenant) { return IsOnInstanceOf(each, tenant); };
      for (Stay& part : Without(given, running, uses_it)) stays.push_back(std::move(part));
    }
    std::erase_if(stays, [](const Stay& stay) { return stay.from >= stay.to; });
    for (Stay& stay : stays) stay.tenant = Published(std::move(stay.tenant));
    return stays;
  }

  // For busy time that no process explains: the only job that had been given the GPU, or nobody.
  Tenant Fallback(const Slice& slice) const {
    std::set<Owner> owners;
    for (const Allocation& each : allocations_) {
      if (each.source != AllocationSource::kLease && each.instance == kWholeGpu &&
          each.start <= slice.end && each.end >= slice.start) {
        owners.insert(each.owner);
      }
    }
    return owners.size() == 1 ? Published({.owner = *owners.begin()}) : Nobody();
  }

  // Shares that sum to 1.
  Shares BusyShares(const Slice& slice) {
    Shares weights;
    std::set<Tenant> departed;
    const bool alone = AllAreBackground(slice.candidates);
    for (const size_t i : slice.candidates) {
      const GpuProcess& process = usage_.processes.at(i);
      if (process.background && !alone && process.activity.value_or(0) == 0) continue;
      const Tenant tenant = Published(TenantOf(i));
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
  const std::function<Owner(Owner)>& publish_;
  Bill bill_;
};

}  // namespace

Bill Attribute(const Usage& usage, std::span<const Allocation> allocations, double joules,
               const std::function<Owner(Owner)>& publish) {
  const double watts = MeanWatts(usage.slices).value_or(1);
  // Power is not read during an outage, but the counter's joules cover it.
  const auto weight = [&](const Slice& slice) {
    return slice.listed && slice.joules > 0 ? slice.joules
                                            : watts * Seconds(slice.end - slice.start);
  };
  double total = 0;
  for (const Slice& slice : usage.slices) total += weight(slice);

  Attributor attributor(usage, allocations, publish);
  for (const Slice& slice : usage.slices) {
    attributor.ChargeSlice(slice, total > 0 ? joules * weight(slice) / total : 0);
  }
  // As after a restart of the driver child: the counter went on while nobody looked.
  if (total <= 0) attributor.ChargeSlice({.listed = false}, joules);
  return std::move(attributor).Finish();
}

}  // namespace gputally
