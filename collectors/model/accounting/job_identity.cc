// JobRegistry's answer to which job a process or an allocation belongs to.

#include <algorithm>

#include "model/accounting/job_registry.h"

namespace gputally {
namespace {

struct TimeSpan {
  Time from = Time::max();
  Time to = Time::min();
};

// When each process was on the GPU. It is empty for one that is in no slice.
std::vector<TimeSpan> SpansOf(const Usage& usage) {
  std::vector<TimeSpan> spans(usage.processes.size());
  for (const Slice& slice : usage.slices) {
    for (const size_t i : slice.candidates)
      spans.at(i) = {std::min(spans.at(i).from, slice.start), std::max(spans.at(i).to, slice.end)};
  }
  return spans;
}

// The jobs that had the process's GPU or instance while it was there.
std::set<JobId> HoldersFor(const GpuProcess& process, TimeSpan span,
                           const std::vector<Allocation>& allocations) {
  std::map<std::pair<bool, Claim>, std::set<JobId>> holders;
  for (const Allocation& each : allocations) {
    if (each.source == AllocationSource::kLease) continue;
    if (each.instance != kWholeGpu && each.instance != process.instance) continue;
    if (span.from < span.to && (each.start >= span.to || each.end <= span.from)) continue;
    holders[{each.instance != kWholeGpu, ClaimOf(each)}].insert(each.job);
  }
  return holders.empty() ? std::set<JobId>() : holders.rbegin()->second;
}

// A process that ended before it could be read belongs to the lease that it descends from.
void TakeOwnerOfLease(ProcessIdentity& identity, const std::vector<Allocation>& allocations) {
  if (identity.provisional || identity.owner != Owner::Unknown()) return;
  for (const ProcessId& ancestor : identity.lineage) {
    const auto lease = std::ranges::find(allocations, ancestor, &Allocation::process);
    if (lease == allocations.end()) continue;
    identity.owner = lease->owner;
    return;
  }
}

std::optional<ProcessId> IdOfProcess(const GpuProcess& process) {
  const std::vector<ProcessId>& lineage = process.identity.lineage;
  return lineage.empty() ? std::nullopt : std::optional(lineage.front());
}

// Whether something that begins at `from` is more of this job, and not the next with its name.
bool Continues(const Job& job, Time from) {
  // One GPU's bill can come after another's.
  if (job.running || !job.start || from <= job.end) return true;
  if (!job.allocation) return job.owner.has_job_or_pod() && !job.stopped_at;
  // Between the steps of a job nothing may show that it still runs, not even its cgroup.
  return !job.owner.slurm_job.empty() && from - job.end < JobRegistry::kLongestBetweenSteps;
}

// Whether a job that was last billed until `end` has since been requeued, or its pod made anew.
bool IsLaterRun(const Allocation& allocation, Time end) {
  const bool is_told = allocation.start_is_told || allocation.source == AllocationSource::kSlurm;
  return is_told && allocation.start >= end + JobRegistry::kLongestBetweenSteps;
}

}  // namespace

void JobRegistry::Identify(const std::string& gpu, Usage& usage,
                           std::vector<Allocation>& allocations, Moment now) {
  now_ = now;
  for (Allocation& each : allocations) {
    if (each.source == AllocationSource::kLease) continue;
    const bool is_alone = std::ranges::none_of(allocations, [&](const Allocation& other) {
      return other.start < each.end && each.start < other.end && ClaimOf(other) >= ClaimOf(each) &&
             &other != &each && other.owner.JobKey() != each.owner.JobKey();
    });
    each.job = JobOf(gpu, each, is_alone).id;
  }

  const std::vector<TimeSpan> spans = SpansOf(usage);
  std::unordered_map<int, KnownProcess>& known = processes_[gpu];
  for (size_t i = 0; i < usage.processes.size(); ++i) {
    GpuProcess& process = usage.processes[i];
    TakeOwnerOfLease(process.identity, allocations);
    std::vector<Job*> holders;
    if (!process.background) {
      for (const JobId id : HoldersFor(process, spans[i], allocations))
        holders.push_back(&jobs_.at(id));
    }
    const Job* job = JobOf(process.identity, JobBefore(gpu, process), holders,
                           std::min(spans[i].from, now.steady));
    process.identity.job = job == nullptr ? kNoJob : job->id;
    known[process.pid] = {IdOfProcess(process), process.identity.job, now.steady};
  }
  // An empty list may be that of an outage, after which the same processes come back.
  if (!usage.processes.empty()) {
    std::erase_if(known, [&](const auto& entry) {
      return entry.second.seen <
             now.steady - 2 * std::max<Duration>(kLongestWaitForName, options_.interval);
    });
  }

  std::set<JobId> present;
  const auto take_labels = [&](JobId id, Owner& owner) {
    if (id == kNoJob) return;
    Job& job = jobs_.at(id);
    job.seen = now.steady;
    job.all_gpus.insert(gpu);
    owner = job.owner;
    present.insert(id);
  };
  for (Allocation& each : allocations) {
    if (each.source == AllocationSource::kLease) {
      const Job* job = JobOf({each.owner}, nullptr, {}, each.start.value_or(now.steady));
      each.job = job == nullptr ? kNoJob : job->id;
    }
    take_labels(each.job, each.owner);
  }
  for (GpuProcess& process : usage.processes)
    take_labels(process.identity.job, process.identity.owner);
  FindLookAlikes(present);
}

Job& JobRegistry::JobOf(const std::string& gpu, Allocation& allocation, bool is_alone) {
  if (!allocation.sluid.empty() && allocation.sluid != allocation.owner.slurm_job)
    numbers_[allocation.sluid] = allocation.owner.slurm_job;
  Job* job = FindAllocated(allocation);
  const Job first_sight{.owner = allocation.owner, .sluid = allocation.sluid, .all_gpus = {gpu}};
  const bool is_news = job == nullptr || job->gpus_given.emplace(allocation.source, gpu).second;
  if (job != nullptr) job->all_gpus.insert(gpu);
  std::vector<Job*> parts;
  if (is_news) parts = PartsOf(gpu, allocation, job != nullptr ? *job : first_sight, is_alone);
  if (job == nullptr) job = parts.empty() ? &Add(allocation.owner) : parts.front();

  Owner owner = job->owner;
  if (!job->allocation && !job->stopped_at) {
    // Of what its processes showed, only the user stays.
    const bool has_user = owner.has_user() && !job->unnamed && !IsRootOutsideJobs(owner);
    job->user_is_guess = has_user && !owner.has_job_or_pod();
    if (IsSluid(owner.slurm_job)) job->sluid = owner.slurm_job;
    owner = {.user = has_user ? owner.user : allocation.owner.user};
    job->unnamed = false;
  }
  const bool is_overruled = job->allocation && job->allocation->source > allocation.source;
  job = &Relabel(
      *job, is_overruled ? Overlay(allocation.owner, owner) : Overlay(owner, allocation.owner));
  job->gpus_given.emplace(allocation.source, gpu);
  if (!is_overruled) job->allocation = allocation;
  if (allocation.owner.has_user()) job->user_is_guess = false;
  if (!allocation.sluid.empty()) job->sluid = allocation.sluid;
  if (!job->sluid.empty() && job->sluid != job->owner.slurm_job)
    numbers_[job->sluid] = job->owner.slurm_job;
  for (Job* part : parts) {
    if (part != job) MakePart(*part, *job);
  }
  // Its process made it look like the job from before the stop, but this is a later run.
  if (job->stopped_at && IsLaterRun(allocation, *job->stopped_at) &&
      allocation.start < recalled_at_)
    unseen_.push_back({*std::exchange(job->stopped_at, std::nullopt), job->stored_gpus});
  if (job->stopped_at && allocation.start < recalled_at_ + kTimeToReappear)
    allocation.start = std::min(*allocation.start, *job->stopped_at);
  return *job;
}

Job* JobRegistry::FindAllocated(const Allocation& allocation) {
  const Time start = allocation.start.value_or(now_.steady);
  const auto is_same = [&](const Job& job) {
    if (!job.allocation && !job.stopped_at) return false;
    // Slurm and the job map may give one job different labels.
    const bool other_source = job.allocation && job.allocation->source != allocation.source;
    return !job.missing && Continues(job, start) &&
           (other_source || !job.allocation || Agree(job.allocation->owner, allocation.owner));
  };
  if (Job* job = Find(allocation.owner, is_same)) return job;
  return FindMissing(allocation.owner,
                     [&](const Job& job) { return !IsLaterRun(allocation, job.end); });
}

// The jobs that were seen by their processes, before the scheduler told that they are this one.
std::vector<Job*> JobRegistry::PartsOf(const std::string& gpu, const Allocation& allocation,
                                       const Job& job, bool is_alone) {
  const Time start = allocation.start.value_or(now_.steady);
  const auto is_free = [&](const Job& part) {
    return !part.allocation && !part.stopped_at && part.part_of == kNoJob &&
           (!part.start || ((part.running || part.end > start) && *part.start < allocation.end));
  };
  std::vector<Job*> parts;
  // One that is settled can join only if the payer stays.
  Job* settled = Find(allocation.owner, [&](const Job& part) {
    return part.settled && is_free(part) && part.owner.has_job_or_pod() &&
           HaveSamePayer(part.owner, Overlay({.user = part.owner.user}, job.owner));
  });
  if (settled != nullptr) parts.push_back(settled);
  for (const JobId id : unsettled_) {
    Job& part = jobs_.at(id);
    if (!is_free(part)) continue;
    const bool is_named = part.owner.has_job_or_pod();
    const bool was_within = is_alone && part.start && part.all_gpus.contains(gpu) &&
                            std::ranges::includes(job.all_gpus, part.all_gpus) &&
                            (is_named || *part.start >= start - options_.interval);
    const bool is_covered =
        allocation.Covers(part.owner) && part.owner.is_pod() == job.owner.is_pod();
    if (is_covered || (was_within && MayBelong(part.owner, job))) parts.push_back(&part);
  }
  return parts;
}

// `before` is the job that the same process had in the report before, and `came` is when the
// process first was on the GPU in this report.
Job* JobRegistry::JobOf(const ProcessIdentity& identity, Job* before,
                        const std::vector<Job*>& holders, Time came) {
  const Owner& owner = identity.owner;
  // A new driver child has to look a known name up again.
  if (identity.provisional && before != nullptr && !before->unnamed) return before;
  const auto goes_on = [&](const Job& job) { return &job == before || Continues(job, came); };
  const auto is_here = [&](const Job& job) { return std::ranges::count(holders, &job) > 0; };
  const auto is_given = [&](const Job& job) {
    return (job.allocation || job.stopped_at) && !job.missing && goes_on(job);
  };
  Job* job = nullptr;
  if (owner.has_job_or_pod()) {
    job = Find(owner, [&](const Job& each) { return is_here(each) && each.part_of == kNoJob; });
    if (job == nullptr) job = Find(owner, is_given);
  }
  const bool is_guess = job == nullptr;
  if (is_guess) {
    std::vector<Job*> candidates = holders;
    std::erase_if(candidates, [&](const Job* holder) { return !MayBelong(owner, *holder); });
    if (candidates.size() == 1) job = candidates.front();
    // As when one job has ended and the next begun in this report.
    if (candidates.size() > 1 && std::ranges::count(candidates, before) > 0) job = before;
  }
  if (job != nullptr) {
    job = &Join(*job, identity, is_guess);
  } else if (owner != Owner::Unknown()) {
    job = Find(owner, [&](const Job& each) {
      return (each.owner == owner || !owner.has_job_or_pod()) && !each.allocation &&
             !each.missing && goes_on(each);
    });
    if (job == nullptr && !identity.provisional)
      job = FindMissing(owner, [](const Job&) { return true; });
  }

  if (before != nullptr && before->unnamed && !before->settled) {
    if (job == nullptr) job = &Relabel(*before, owner);
    if (job != before) MakePart(*before, *job);
    if (job == before) before->unnamed = identity.provisional;
  } else if (job == nullptr && (identity.provisional || owner != Owner::Unknown())) {
    job = &Add(owner);
    job->unnamed = job->hidden = identity.provisional;
  }
  return job;
}

// Learns what a process tells of its job. `is_guess` is true unless its cgroup names that job.
Job& JobRegistry::Join(Job& job, const ProcessIdentity& identity, bool is_guess) {
  const Owner& process = identity.owner;
  if (IsSluid(process.slurm_job) && job.sluid.empty() && process.slurm_job != job.owner.slurm_job) {
    job.sluid = process.slurm_job;
    numbers_[job.sluid] = job.owner.slurm_job;
  }
  const bool tells = process.has_user() && !identity.provisional && !IsRootOutsideJobs(process);
  if (!tells || (job.owner.has_user() && (!job.user_is_guess || is_guess))) return job;
  Job& labelled = Relabel(job, Overlay(job.owner, {.user = process.user}));
  labelled.user_is_guess = is_guess;
  labelled.labelled = now_.steady;
  return labelled;
}

// The store has only the published labels of a job.
Job* JobRegistry::FindMissing(const Owner& owner, const std::function<bool(const Job&)>& fits) {
  const Owner published = labels_.Published(owner);
  for (const JobId id : missing_) {
    Job& job = jobs_.at(id);
    const bool is_same = KeyOf(job.owner) == KeyOf(published) && Agree(job.owner, published);
    if (!is_same || !fits(job)) continue;
    missing_.erase(job.id);
    job.missing = false;
    job.stopped_seconds += std::max(0.0, Seconds(recalled_at_ - job.end));
    job.owner = Overlay(owner.JobKey(), job.owner);
    Index(job);
    return &job;
  }
  return nullptr;
}

Job* JobRegistry::JobBefore(const std::string& gpu, const GpuProcess& process) {
  const auto known = processes_[gpu].find(process.pid);
  if (known == processes_[gpu].end()) return nullptr;
  const std::optional<ProcessId> id = IdOfProcess(process);
  if (id && known->second.id && id != known->second.id) return nullptr;
  Job* job = WithId(known->second.job);
  return job != nullptr && job->part_of != kNoJob ? WithId(job->part_of) : job;
}

void JobRegistry::FindLookAlikes(const std::set<JobId>& present) {
  look_alikes_.clear();
  if (present.size() < 2) return;
  std::map<Owner, JobId> first;
  for (const JobId id : present) {
    const Job& job = jobs_.at(id);
    const bool may_differ = job.unnamed || !job.owner.has_user() || labels_.Has(&Owner::account);
    if (!job.settled && may_differ) continue;
    const JobId like = first.try_emplace(labels_.Published(job.owner), id).first->second;
    // Two runs of one job look alike too, but each keeps its own time.
    if (jobs_.at(like).owner != job.owner) look_alikes_[id] = like;
  }
}

Tenant JobRegistry::Published(Tenant tenant) const {
  const auto like = look_alikes_.find(tenant.job);
  return {tenant.instance, labels_.Published(std::move(tenant.owner)),
          like == look_alikes_.end() ? tenant.job : like->second};
}

}  // namespace gputally
