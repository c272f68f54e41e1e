#include "model/accounting/job_registry.h"

#include <algorithm>
#include <limits>

namespace gputally {
namespace {

// By so much may one GPU's bills trail another's.
constexpr Duration kLongestLag = std::chrono::minutes(1);

}  // namespace

Owner JobRegistry::KeyOf(const Owner& owner) const {
  if (!owner.has_job_or_pod()) return labels_.Published(owner);
  Owner key = owner.JobKey();
  if (const auto number = numbers_.find(key.slurm_job); number != numbers_.end())
    key.slurm_job = number->second;
  return key;
}

Job* JobRegistry::Find(const Owner& owner, const std::function<bool(const Job&)>& fits) {
  const Owner key = KeyOf(owner);
  auto entry = by_key_.upper_bound({key, std::numeric_limits<JobId>::max()});
  while (entry != by_key_.begin() && std::prev(entry)->first == key) {
    --entry;
    if (Job& job = jobs_.at(entry->second); fits(job)) return &job;
  }
  return nullptr;
}

Job* JobRegistry::WithId(JobId id) {
  const auto job = jobs_.find(id);
  return job == jobs_.end() ? nullptr : &job->second;
}

void JobRegistry::Index(Job& job) {
  Unindex(job);
  job.key = KeyOf(job.owner);
  by_key_.emplace(job.key, job.id);
}

Job& JobRegistry::Add(const Owner& owner) {
  // Taken from the clock, an id is new even to a store that could not be read yet.
  const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(now_.wall);
  last_id_ = std::max(last_id_ + 1, milliseconds.time_since_epoch().count());
  Job& job = jobs_[last_id_];
  job = {.id = last_id_, .owner = owner, .labelled = now_.steady, .seen = now_.steady};
  Index(job);
  unsettled_.insert(job.id);
  return job;
}

Job& JobRegistry::Relabel(Job& job, const Owner& owner) {
  if (job.owner == owner) return job;
  if (job.settled && job.start &&
      !HaveSamePayer(labels_.Published(job.owner), labels_.Published(owner))) {
    Unindex(job);
    Job& next = Add(owner);
    next.allocation = job.allocation;
    next.sluid = job.sluid;
    next.stopped_at = job.stopped_at;
    return next;
  }
  job.owner = owner;
  if (job.part_of == kNoJob) Index(job);
  changed_.insert(job.id);
  if (!job.hidden) relabelled_.insert(job.id);
  return job;
}

void JobRegistry::MakePart(Job& part, const Job& whole) {
  Unindex(part);
  part.part_of = whole.id;
  part.unnamed = false;
}

void JobRegistry::Recall(const JobRecord& record, int gpus, Moment written, Time now) {
  recalled_at_ = now;
  Job job{.id = record.id,
          .owner = record.owner,
          .labelled = now,
          .settled = record.settled,
          .start = written.SteadyAt(record.start),
          .end = written.SteadyAt(record.end),
          .seen = now,
          .running = record.running,
          .stopped_seconds = record.stopped_seconds,
          .missing = record.running,
          .stored_gpus = gpus,
          .dated_by = written};
  if (job.running) job.stopped_at = job.end;
  Job& added = jobs_[job.id] = std::move(job);
  Index(added);
  if (!added.settled) unsettled_.insert(added.id);
  if (added.missing) missing_.insert(added.id);
  // After a long outage, the same user is more likely at another job.
  if (added.running && !added.owner.has_job_or_pod() && now - added.end > kMemory) End(added);
}

void JobRegistry::Redate(const Redating& redating) {
  for (auto& [id, job] : jobs_) {
    if (job.dated_by && redating.Covers(job.dated_by->WallAt(job.end)))
      job.dated_by->wall += redating.by;
  }
}

void JobRegistry::EndMissing() {
  while (!missing_.empty()) End(jobs_.at(*missing_.begin()));
}

void JobRegistry::Note(Bill& bill) {
  const Time now = bill.reported.steady;
  const auto extend = [&](Job& job, Time from, Time to) {
    job.dated_by.reset();
    job.end = job.start ? std::max(job.end, to) : to;
    job.start = std::min(job.start.value_or(from), from);
  };
  for (const auto* intervals : {&bill.held_intervals, &bill.process_intervals}) {
    for (const HeldInterval& interval : *intervals) {
      if (Job* job = WithId(interval.tenant.job)) extend(*job, interval.from, interval.to);
    }
  }

  std::set<JobId> gone = on_gpu_[bill.gpu];
  for (auto& [tenant, charge] : bill.charges) {
    Job* job = WithId(tenant.job);
    if (job == nullptr) continue;
    charge.settled = job->settled;
    charge.unnamed = job->hidden;
    const Time start = bill.reported.SteadyAt(bill.start);
    if (!job->start && !IsFree(charge)) extend(*job, start, start);
    changed_.insert(job->id);
    // A display server that rests has a process, but neither holds nor has taken the GPU.
    if (!job->start || !charge.allocated.has_value()) continue;
    gone.erase(job->id);
    job->running = true;
    on_gpu_[bill.gpu].insert(job->id);
    // A GPU that has missed a whole round of bills is lost or hung, and would never tell of the
    // end.
    const Time before = std::exchange(job->gpus[bill.gpu], now);
    std::erase_if(job->gpus, [&](const auto& gpu) {
      const bool is_silent = gpu.second + kLongestLag < before;
      if (is_silent) on_gpu_[gpu.first].erase(job->id);
      return is_silent;
    });
  }
  for (const JobId id : gone) {
    // Without a list of processes, only the end of an allocation can be seen.
    if (Job& job = jobs_.at(id); bill.listed || job.allocation) Leave(job, bill.gpu);
  }
}

void JobRegistry::NoteLost(const std::string& gpu, const std::vector<Allocation>& allocations) {
  for (const JobId id : std::set(on_gpu_[gpu])) {
    Job& job = jobs_.at(id);
    const auto is_own = [&](const Allocation& each) { return KeyOf(each.owner) == job.key; };
    if (std::ranges::none_of(allocations, is_own)) Leave(job, gpu);
  }
}

void JobRegistry::Leave(Job& job, const std::string& gpu) {
  job.gpus.erase(gpu);
  on_gpu_[gpu].erase(job.id);
  if (job.gpus.empty()) End(job);
}

void JobRegistry::End(Job& job) {
  if (std::exchange(job.missing, false)) {
    missing_.erase(job.id);
    // If bills began before the store was read, the job already runs under a new id.
    const Job* again = Find(job.owner, [&](const Job& other) {
      return other.running && other.start && *other.start <= job.end + options_.interval &&
             other.id != job.id;
    });
    if (again == nullptr) unseen_.push_back({job.end, job.stored_gpus});
  }
  for (const auto& [gpu, seen] : std::exchange(job.gpus, {})) on_gpu_[gpu].erase(job.id);
  job.running = false;
  changed_.insert(job.id);
}

void JobRegistry::LabelUnplaced(const Allocation& allocation) {
  if (allocation.owner.slurm_job.empty()) return;
  const auto lacks_labels = [](const Job& job) { return !job.settled && !job.allocation; };
  Job* job = Find(allocation.owner, lacks_labels);
  if (job == nullptr && !allocation.sluid.empty())
    job = Find({.slurm_job = allocation.sluid}, lacks_labels);
  if (job == nullptr) return;
  Owner told = allocation.owner;
  told.slurm_job.clear();  // Its processes find it by the id in their cgroup.
  Relabel(*job, Overlay(job->owner, told));
}

bool JobRegistry::WasPlacedByOther(const Allocation& allocation) {
  return Find(allocation.owner, [&](const Job& job) {
           return job.allocation && job.allocation->source != allocation.source;
         }) != nullptr;
}

void JobRegistry::Settle(const std::set<std::string>& awaited, Time now) {
  for (auto id = unsettled_.begin(); id != unsettled_.end();) {
    Job& job = jobs_.at(*id);
    const Job* whole = WithId(job.part_of);
    if (whole != nullptr) Relabel(job, whole->owner);
    if (IsAwaited(job, awaited, now)) job.last_awaited = now;
    job.settled = whole != nullptr ? whole->settled : AreLabelsFinal(job, options_, now);
    if (job.hidden && (!job.unnamed || job.settled || now - job.labelled >= kLongestWaitForName)) {
      job.hidden = false;
      relabelled_.insert(job.id);
    }
    if (job.settled) changed_.insert(job.id);
    id = job.settled ? unsettled_.erase(id) : std::next(id);
  }
}

void JobRegistry::Unhide() {
  for (const JobId id : unsettled_) {
    if (std::exchange(jobs_.at(id).hidden, false)) relabelled_.insert(id);
  }
}

void JobRegistry::Expire(const std::set<std::string>& awaited, Time now) {
  if (now < next_expiry_) return;
  next_expiry_ = now + options_.interval;
  std::vector<std::pair<Time, JobId>> ended;
  for (auto& [id, job] : jobs_) {
    const bool is_awaited = awaited.contains(job.owner.slurm_job) ||
                            (!job.owner.slurm_job.empty() && std::ranges::any_of(awaited, IsSluid));
    if (job.missing && is_awaited) job.seen = now;
    if (job.running && now - job.seen >= (job.missing ? kTimeToReappear : kMemory)) {
      End(job);
      job.seen = now;
    }
    // What is not settled, or not yet taken, must not be forgotten.
    if (!job.running && job.settled && !changed_.contains(id)) ended.emplace_back(job.seen, id);
  }
  const size_t excess = ended.size() - std::min(ended.size(), kMaxEnded);
  std::ranges::nth_element(ended, ended.begin() + static_cast<ptrdiff_t>(excess));
  for (size_t i = 0; i < ended.size(); ++i) {
    if (i >= excess && now - ended[i].first < kMemory) continue;
    const Job& job = jobs_.at(ended[i].second);
    Unindex(job);
    if (Find(job.owner, [](const Job&) { return true; }) == nullptr) numbers_.erase(job.sluid);
    jobs_.erase(ended[i].second);
  }
}

bool JobRegistry::HasAllocation(const std::string& slurm_job) {
  return Find({.slurm_job = slurm_job},
              [](const Job& job) { return job.running && job.allocation; }) != nullptr;
}

bool JobRegistry::HasRunningJobs() const {
  return !missing_.empty() ||
         std::ranges::any_of(on_gpu_, [](const auto& entry) { return !entry.second.empty(); });
}

bool JobRegistry::HasRunningJobOf(const std::string& user) const {
  return std::ranges::any_of(jobs_, [&](const auto& entry) {
    return entry.second.running && entry.second.owner.user == user;
  });
}

void JobRegistry::ForgetUser(const std::string& user) {
  for (auto& [id, job] : jobs_) {
    if (job.allocation) job.allocation->owner.ForgetUser(user);
    if (job.owner.user != user) continue;
    // No later process may find this job, and give it the name again.
    Unindex(job);
    job.owner.user.clear();
    job.key = {};
    relabelled_.erase(id);
  }
}

std::vector<JobRecord> JobRegistry::TakeChanged(Moment now) {
  std::vector<JobRecord> records;
  for (const JobId id : std::exchange(changed_, {})) {
    const Job& job = jobs_.at(id);
    if (!job.start) continue;
    const Moment clock = job.dated_by.value_or(now);
    records.push_back({id, labels_.Published(job.owner), clock.WallAt(*job.start),
                       clock.WallAt(job.end), job.running, job.stopped_seconds, job.settled});
  }
  return records;
}

std::vector<std::pair<JobId, Owner>> JobRegistry::TakeNewLabels() {
  std::vector<std::pair<JobId, Owner>> labels;
  for (const JobId id : std::exchange(relabelled_, {})) {
    if (const Job* job = WithId(id)) labels.emplace_back(id, labels_.Published(job->owner));
  }
  return labels;
}

}  // namespace gputally
