#include "model/accounting/job_owners.h"

#include <algorithm>
#include <set>
#include <utility>

namespace gputally {
namespace {

// Whether a process whose cgroup names no known job may still be a part of this one, to which its
// GPU was given.
bool MayBelong(const Owner& process, const Allocation& job) {
  const Owner& owner = job.owner;
  if (process == Owner::Unknown()) return true;
  if (!owner.pod.empty()) {
    // A pod goes by its uid, with no namespace, where the kubelet's log folders cannot be listed.
    const bool unnamed = !process.pod.empty() && process.k8s_namespace.empty();
    return unnamed || (process.k8s_namespace == owner.k8s_namespace && process.pod == owner.pod);
  }
  if (!process.pod.empty()) return false;
  const bool other_id =
      IsSluid(process.slurm_job) && job.sluid.empty() && !IsSluid(owner.slurm_job);
  if (!process.slurm_job.empty() && !other_id) return false;
  return !owner.has_user() || owner.user == process.user;
}

}  // namespace

std::vector<Allocation> JobOwners::Unify(Usage& usage, std::vector<Allocation>& allocations,
                                         Time now) {
  const std::vector<Slice>& slices = usage.slices;
  const bool took_time = !slices.empty() && slices.front().start < slices.back().end;
  std::map<int, std::set<Job*>> given;  // By instance.
  std::set<Job*> touched;
  for (const Allocation& each : allocations) {
    if (each.source == AllocationSource::kLease) continue;
    Job& job = Learn(each);
    // What ran before a job was given the GPU is not that job's.
    if (!took_time || each.start < slices.back().end) given[each.instance].insert(&job);
    touched.insert(&job);
  }
  const auto only_candidate = [&](const GpuProcess& process) -> Job* {
    const auto own = given.find(process.instance);
    std::vector<Job*> jobs;
    for (Job* job : own != given.end() ? own->second : given[kWholeGpu]) {
      if (MayBelong(process.identity.owner, job->known)) jobs.push_back(job);
    }
    return jobs.size() == 1 && !process.background ? jobs.front() : nullptr;
  };

  std::vector<std::pair<Owner*, Job*>> members;
  for (GpuProcess& process : usage.processes) {
    Owner& owner = process.identity.owner;
    Job* job = Find(owner);
    const bool is_guess = job == nullptr;
    if (is_guess) job = only_candidate(process);
    if (job == nullptr) continue;
    Allocation& known = job->known;
    if (IsSluid(owner.slurm_job) && known.sluid.empty()) {
      known.sluid = owner.slurm_job;
      numbers_[known.sluid] = known.owner.slurm_job;
    }
    if (owner.has_user() && (!known.owner.has_user() || (job->user_is_guess && !is_guess))) {
      job->changed |= std::exchange(known.owner.user, owner.user) != owner.user;
      job->user_is_guess = is_guess;
    }
    members.emplace_back(&owner, job);
  }
  for (Allocation& each : allocations) {
    if (Job* job = Find(each.owner)) members.emplace_back(&each.owner, job);
  }
  for (const auto& [owner, job] : members) {
    *owner = job->known.owner;
    touched.insert(job);
  }

  std::vector<Allocation> changed;
  for (Job* job : touched) {
    job->seen = now;
    if (std::exchange(job->changed, false)) changed.push_back(job->known);
  }
  return changed;
}

JobOwners::Job& JobOwners::Learn(const Allocation& allocation) {
  Job& job = jobs_.try_emplace(allocation.owner.JobKey(), Job{allocation}).first->second;
  for (const OwnerLabel& label : kOwnerLabels) {
    const std::string& told = allocation.owner.*label.part;
    std::string& known = job.known.owner.*label.part;
    const bool tells = label.part == &Owner::user ? allocation.owner.has_user() : !told.empty();
    if (tells && std::exchange(known, told) != told) job.changed = true;
  }
  if (allocation.owner.has_user()) job.user_is_guess = false;
  if (!allocation.sluid.empty()) {
    job.known.sluid = allocation.sluid;
    numbers_[allocation.sluid] = allocation.owner.slurm_job;
  }
  return job;
}

void JobOwners::Recall(const Owner& owner, Time now) {
  if (owner.slurm_job.empty() && owner.pod.empty()) return;
  jobs_.try_emplace(owner.JobKey(),
                    Job{.known = {.owner = owner}, .seen = now, .user_is_guess = true});
}

JobOwners::Job* JobOwners::Find(const Owner& owner) {
  Owner key = owner.JobKey();
  if (const auto number = numbers_.find(key.slurm_job); number != numbers_.end()) {
    key.slurm_job = number->second;
  }
  const auto job = jobs_.find(key);
  return job == jobs_.end() ? nullptr : &job->second;
}

void JobOwners::Expire(Time now) {
  std::erase_if(jobs_, [&](const auto& entry) { return entry.second.seen < now - kMemory; });
  std::erase_if(numbers_,
                [&](const auto& entry) { return !jobs_.contains({.slurm_job = entry.second}); });
}

}  // namespace gputally
