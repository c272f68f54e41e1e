#include "model/accounting/attribution.h"

#include <algorithm>
#include <set>

#include "model/accounting/stay.h"

namespace gputally {
namespace {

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
      : usage_(usage), allocations_(allocations), publish_(publish) {
    for (const Allocation& each : allocations) {
      if (each.IsAnonymous()) anonymous_[each.instance].push_back(&each);
    }
  }

  void ChargeSlice(const Slice& slice, double joules) {
    const Shares held = HeldSeconds(Stays(slice.holders, slice.start, slice.end));
    for (const auto& [tenant, seconds] : held) bill_.charges[tenant].held += seconds;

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
      bill_.idle_joules += std::max(0.0, rest);
    }
  }

  Bill Finish() && {
    std::vector<size_t> running;
    for (size_t i = 0; i < usage_.processes.size(); ++i) {
      if (usage_.processes[i].running) running.push_back(i);
    }
    // Only what has not ended yet reaches the end of time.
    for (const Stay& stay : Stays(running, Time::max() - Duration(1), Time::max())) {
      bill_.charges[stay.tenant].processes = 0;
    }
    for (const size_t i : running) {
      Charge& charge = bill_.charges[Published(TenantOf(i))];
      ++*charge.processes;
      const std::optional<double>& memory = usage_.processes[i].memory;
      if (memory) charge.memory = charge.memory.value_or(0) + *memory;
    }
    return std::move(bill_);
  }

 private:
  // Where a single job was given the GPU or the instance, whatever runs there is that job's.
  Tenant WithJob(Tenant tenant) const {
    auto jobs = anonymous_.find(tenant.instance);
    if (jobs == anonymous_.end()) jobs = anonymous_.find(kWholeGpu);
    if (tenant.owner.slurm_job.empty() && jobs != anonymous_.end() && jobs->second.size() == 1) {
      tenant.owner.slurm_job = jobs->second.front()->owner.slurm_job;
    }
    return tenant;
  }

  Tenant Published(Tenant tenant) const {
    return {tenant.instance, publish_(std::move(tenant.owner))};
  }

  Tenant TenantOf(size_t position) const {
    const GpuProcess& process = usage_.processes.at(position);
    return WithJob({process.instance, process.identity.owner});
  }

  // Who held the GPU between two times: these processes' owners, and those to whom it was given.
  std::vector<Stay> Stays(const std::vector<size_t>& processes, Time from, Time to) const {
    const auto during = [&](const Allocation& allocation, Tenant tenant) {
      return Stay{std::move(tenant), std::max(from, allocation.start.value_or(from)),
                  std::min(to, allocation.end)};
    };
    std::vector<Stay> stays;
    stays.reserve(processes.size() + allocations_.size());
    for (const size_t i : processes) stays.push_back({TenantOf(i), from, to});
    for (const Allocation& each : allocations_) {
      if (!each.IsAnonymous()) stays.push_back(during(each, WithJob({each.instance, each.owner})));
    }
    // An anonymous job stands in for its user only while that user is not there.
    for (const auto& [instance, jobs] : anonymous_) {
      const bool sole = jobs.size() == 1;
      for (const Allocation* job : jobs) {
        const auto is_its_user = [&](const Tenant& tenant) {
          const bool within = job->instance == kWholeGpu || tenant.instance == job->instance;
          return within && (sole || tenant.owner.slurm_job == job->owner.slurm_job);
        };
        for (Stay& gap : Without(during(*job, {instance, job->owner}), stays, is_its_user)) {
          stays.push_back(std::move(gap));
        }
      }
    }
    std::erase_if(stays, [](const Stay& stay) { return stay.from >= stay.to; });
    for (Stay& stay : stays) stay.tenant = Published(std::move(stay.tenant));
    return stays;
  }

  // Shares that sum to 1.
  Shares BusyShares(const Slice& slice) {
    Shares weights;
    std::set<Tenant> departed;
    for (const size_t i : slice.candidates) {
      const GpuProcess& process = usage_.processes.at(i);
      const Tenant tenant = Published(TenantOf(i));
      weights[tenant] += process.activity.value_or(0);
      if (!process.running && !process.activity) departed.insert(tenant);
    }
    if (weights.size() == 1) return {{weights.begin()->first, 1}};

    // The driver forgets a process that has exited, so it gets what the others do not explain.
    const double ratio = slice.busy / std::max(slice.busy, Seconds(slice.end - slice.start));
    const double unexplained = std::max(0.0, ratio - Sum(weights));
    for (const Tenant& tenant : departed) {
      weights[tenant] += unexplained / static_cast<double>(departed.size());
    }
    const double sum = Sum(weights);
    if (sum <= 0) return {{Published(WithJob(Nobody())), 1}};
    for (auto& [tenant, weight] : weights) weight /= sum;
    bill_.split_seconds += slice.busy;
    return weights;
  }

  const Usage& usage_;
  std::span<const Allocation> allocations_;
  std::map<int, std::vector<const Allocation*>> anonymous_;  // By instance.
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
