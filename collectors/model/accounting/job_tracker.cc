#include "model/accounting/job_tracker.h"

#include <algorithm>
#include <iterator>

namespace gputally {
namespace {

// Slurm waits longer before it runs a requeued job again.
constexpr Duration kLongestBetweenSteps = std::chrono::seconds(100);
// By so much may one GPU's bills trail another's.
constexpr Duration kLongestLag = std::chrono::minutes(1);

bool Tells(const Owner& owner, const OwnerLabel& label) {
  return label.part == &Owner::user ? owner.has_user() : !(owner.*label.part).empty();
}

// A job's labels become known bit by bit, so one that is missing contradicts none.
bool Agree(const Owner& a, const Owner& b) {
  return std::ranges::none_of(kOwnerLabels, [&](const OwnerLabel& label) {
    return Tells(a, label) && Tells(b, label) && a.*label.part != b.*label.part;
  });
}

void Learn(Owner& known, const Owner& told) {
  for (const OwnerLabel& label : kOwnerLabels) {
    if (Tells(told, label)) known.*label.part = told.*label.part;
  }
}

bool HasName(const Owner& owner) { return !owner.slurm_job.empty() || !owner.pod.empty(); }

}  // namespace

void JobTracker::Recall(const StoredUsage& stored, Moment now) {
  last_id_ = std::max(last_id_, stored.last_job_id);
  for (const JobRecord& record : stored.running) {
    Job job{.record = record, .recalled = true, .expires = now.steady + kPatienceAfterRestart};
    // After a long outage, the same user is more likely at another job.
    if (!HasName(record.owner) && now.wall - record.end > kMemory) End(job, now.steady);
    jobs_.emplace(record.owner.JobKey(), std::move(job));
  }
}

JobTracker::Job* JobTracker::Find(const Owner& owner, const Charge& charge, Visit visit) {
  const auto [first, last] = jobs_.equal_range(owner.JobKey());
  for (auto entry = last; entry != first;) {
    Job& job = (--entry)->second;
    if (!Agree(job.record.owner, owner)) continue;
    // A job's last sample is billed after it has left, and one GPU's bill after another's.
    const bool is_late = (charge.held == 0 && !charge.processes) || visit.from < job.record.end;
    // Between the steps of a job nothing may show that it still runs, not even its cgroup.
    const bool returns = job.allocated ? !owner.slurm_job.empty() &&
                                             visit.from - job.record.end < kLongestBetweenSteps
                                       : HasName(owner);
    if (job.record.running || is_late || returns) return &job;
    // A requeued job, or a pod that has taken the name of an earlier one.
    jobs_.erase(entry);
    return nullptr;
  }
  return nullptr;
}

// A scheduler that answers after the job's first process was seen knows its user, and its number.
JobTracker::Job* JobTracker::FindUnallocated(const std::string& gpu, const Owner& owner) {
  const auto entry = std::ranges::find_if(jobs_, [&](const auto& each) {
    const Job& job = each.second;
    const Owner& known = job.record.owner;
    const bool by_sluid =
        IsSluid(known.slurm_job) && !owner.slurm_job.empty() && known.user == owner.user;
    return job.gpus.contains(gpu) && !job.allocated && !job.recalled &&
           (each.first == owner.JobKey() || by_sluid);
  });
  if (entry == jobs_.end()) return nullptr;
  auto moved = jobs_.extract(entry);
  moved.key() = owner.JobKey();
  return &jobs_.insert(std::move(moved))->second;
}

std::optional<int64_t> JobTracker::Note(const Bill& bill, const Owner& owner, const Charge& charge,
                                        Visit visit) {
  Job* job = Find(owner, charge, visit);
  if (job == nullptr && charge.allocated == true) job = FindUnallocated(bill.gpu, owner);
  if (job == nullptr && IsFree(charge)) return std::nullopt;
  if (job == nullptr) {
    // Taken from the clock, an id is new even to a store that could not be read yet.
    const auto milliseconds = std::chrono::floor<std::chrono::milliseconds>(bill.reported.wall);
    last_id_ = std::max(last_id_ + 1, milliseconds.time_since_epoch().count());
    job = &jobs_.emplace(owner.JobKey(), Job{{last_id_, owner, visit.from, visit.to}})->second;
  }
  JobRecord& record = job->record;
  Learn(record.owner, owner);
  if (job->recalled && !std::exchange(job->returned, true))
    record.stopped_seconds += std::max(0.0, Seconds(visit.from - record.end));
  record.start = std::min(record.start, visit.from);
  record.end = std::max(record.end, visit.to);
  job->allocated |= charge.allocated.value_or(false);
  job->expires = bill.reported.steady + kMemory;
  if (charge.processes) {
    record.running = true;
    // A GPU that has missed a whole round of bills is lost or hung, and would never tell of the
    // end.
    const Time before = std::exchange(job->gpus[bill.gpu], bill.reported.steady);
    std::erase_if(job->gpus, [&](const auto& gpu) { return gpu.second + kLongestLag < before; });
    present_.insert(record.id);
  } else if (job->gpus.empty()) {
    record.running = false;
  }
  changed_[record.id] = record;
  return record.id;
}

void JobTracker::Finish(const Bill& bill) {
  const std::set<int64_t> present = std::exchange(present_, {});
  if (!bill.listed) return;
  for (auto& [key, job] : jobs_) {
    if (job.gpus.empty() || present.contains(job.record.id)) continue;
    job.gpus.erase(bill.gpu);
    if (job.gpus.empty()) End(job, bill.reported.steady);
  }
}

void JobTracker::End(Job& job, Time now) {
  job.gpus.clear();
  job.record.running = false;
  job.expires = now + kMemory;
  changed_[job.record.id] = job.record;
}

void JobTracker::Expire(Time now) {
  std::vector<Time> ended;
  for (auto& [key, job] : jobs_) {
    if (job.record.running && job.expires <= now) End(job, now);
    if (!job.record.running) ended.push_back(job.expires);
  }
  if (ended.size() > kMaxEnded) {
    std::ranges::nth_element(ended, ended.end() - kMaxEnded - 1);
    now = std::max(now, *(ended.end() - kMaxEnded - 1));
  }
  std::erase_if(jobs_, [&](const auto& entry) {
    return !entry.second.record.running && entry.second.expires <= now;
  });
}

}  // namespace gputally
