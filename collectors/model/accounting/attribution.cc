#include "model/accounting/attribution.h"

#include <algorithm>
#include <set>

namespace gputally {
namespace {

using Shares = std::map<Tenant, double>;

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
  Attributor(const Usage& usage, const Claims& claims, const std::function<Owner(Owner)>& publish)
      : usage_(usage), claims_(claims), publish_(publish) {}

  void ChargeSlice(const Slice& slice, double joules) {
    const Shares held = HeldSeconds(slice);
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
    const Time end_of_time = Time::max() - Duration(1);
    for (const Tenant& tenant : Holders(running, end_of_time)) bill_.charges[tenant].processes = 0;
    for (const size_t i : running) {
      Charge& charge = bill_.charges[Published(TenantOf(i))];
      ++*charge.processes;
      const std::optional<double>& memory = usage_.processes[i].memory;
      if (memory) charge.memory = charge.memory.value_or(0) + *memory;
    }
    return std::move(bill_);
  }

 private:
  // Where the job map names a single job, whatever runs there is that job's.
  Tenant WithJob(Tenant tenant) const {
    auto jobs = claims_.jobs.find(tenant.instance);
    if (jobs == claims_.jobs.end()) jobs = claims_.jobs.find(kWholeGpu);
    if (tenant.owner.slurm_job.empty() && jobs != claims_.jobs.end() && jobs->second.size() == 1) {
      tenant.owner.slurm_job = jobs->second.front();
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

  std::set<Tenant> Holders(const std::vector<size_t>& processes, Time when) const {
    std::set<Tenant> holders;
    for (const size_t i : processes) holders.insert(TenantOf(i));
    for (const Allocation& lease : claims_.leases) {
      if (lease.start <= when && when < lease.end) holders.insert(WithJob({.owner = lease.owner}));
    }
    for (const auto& [instance, jobs] : claims_.jobs) {
      for (const std::string& job : jobs) {
        const bool sole = jobs.size() == 1;
        const Tenant absent{instance, {.user = Owner::Unknown().user, .slurm_job = job}};
        const bool has_come = std::ranges::any_of(holders, [&](const Tenant& holder) {
          const bool within = absent.instance == kWholeGpu || holder.instance == absent.instance;
          return within && (sole || holder.owner.slurm_job == job);
        });
        if (!has_come) holders.insert(absent);
      }
    }
    std::set<Tenant> published;
    for (const Tenant& holder : holders) published.insert(Published(holder));
    return published;
  }

  // Those who hold a GPU or an instance at the same time share its seconds equally.
  Shares HeldSeconds(const Slice& slice) const {
    std::set<Time> cuts = {slice.end};
    for (const Allocation& lease : claims_.leases) {
      cuts.insert(std::clamp(lease.start, slice.start, slice.end));
      cuts.insert(std::clamp(lease.end, slice.start, slice.end));
    }
    cuts.erase(slice.start);
    Shares held;
    Time from = slice.start;
    for (const Time to : cuts) {
      const std::set<Tenant> holders = Holders(slice.holders, from);
      std::map<int, int> counts;
      for (const Tenant& holder : holders) ++counts[holder.instance];
      for (const Tenant& holder : holders) {
        held[holder] += Seconds(to - from) / counts[holder.instance];
      }
      from = to;
    }
    return held;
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
  const Claims& claims_;
  const std::function<Owner(Owner)>& publish_;
  Bill bill_;
};

}  // namespace

Bill Attribute(const Usage& usage, const Claims& claims, double joules,
               const std::function<Owner(Owner)>& publish) {
  const double watts = MeanWatts(usage.slices).value_or(1);
  // Power is not read during an outage, but the counter's joules cover it.
  const auto weight = [&](const Slice& slice) {
    return slice.listed && slice.joules > 0 ? slice.joules
                                            : watts * Seconds(slice.end - slice.start);
  };
  double total = 0;
  for (const Slice& slice : usage.slices) total += weight(slice);

  Attributor attributor(usage, claims, publish);
  for (const Slice& slice : usage.slices) {
    attributor.ChargeSlice(slice, total > 0 ? joules * weight(slice) / total : 0);
  }
  // As after a restart of the driver child: the counter went on while nobody looked.
  if (total <= 0) attributor.ChargeSlice({.listed = false}, joules);
  return std::move(attributor).Finish();
}

}  // namespace gputally
