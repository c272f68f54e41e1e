#include "model/accounting/job.h"

#include <algorithm>

namespace gputally {
namespace {

// In how many intervals a scheduler tells of a job that has begun. An ordinary user outside any
// job's cgroup waits only until the job map, if there is one, has been read once more.
constexpr int kIntervalsForJob = 12;
constexpr int kIntervalsForUser = 2;
// An answer reaches a job only with the next report of the job's own GPU.
constexpr int kIntervalsForAnswer = 3;
// Where Slurm never answers, some answer is always owed.
constexpr Duration kLongestWaitOutsideJobs = std::chrono::hours(6);

bool Tells(const Owner& owner, const OwnerLabel& label) {
  return label.part == &Owner::user ? owner.has_user() : !(owner.*label.part).empty();
}

}  // namespace

bool Agree(const Owner& a, const Owner& b) {
  return std::ranges::none_of(kOwnerLabels, [&](const OwnerLabel& label) {
    return Tells(a, label) && Tells(b, label) && a.*label.part != b.*label.part;
  });
}

Owner Overlay(Owner known, const Owner& told) {
  for (const OwnerLabel& label : kOwnerLabels) {
    if (Tells(told, label)) known.*label.part = told.*label.part;
  }
  return known;
}

bool HaveSamePayer(const Owner& a, const Owner& b) {
  return a.account == b.account && a.k8s_namespace == b.k8s_namespace &&
         (a.user == b.user || b.is_pod());
}

bool MayBelong(const Owner& process, const Job& holder) {
  const Owner& job = holder.owner;
  if (process == Owner::Test()) return false;
  if (process == Owner::Unknown() || IsRootOutsideJobs(process)) return true;
  if (!process.slurm_job.empty()) {
    // From 26.05 a cgroup has the job's SLUID, and the job map may have only its number.
    const bool other_id = IsSluid(process.slurm_job) && holder.sluid.empty() && !job.is_pod() &&
                          !IsSluid(job.slurm_job);
    if (!other_id) return false;
  } else if (process.is_pod() || job.is_pod()) {
    // A pod goes by its uid, with no namespace, where the kubelet's log folders cannot be listed.
    return process.is_pod() && job.is_pod() &&
           (process.k8s_namespace.empty() ||
            (process.k8s_namespace == job.k8s_namespace && process.pod == job.pod));
  }
  return !job.has_user() || job.user == process.user;
}

bool IsAwaited(const Job& job, const std::set<std::string>& awaited, Time now) {
  if (awaited.empty()) return false;
  if (job.allocation || job.owner.has_job_or_pod())
    return awaited.contains(job.owner.slurm_job) || awaited.contains(job.sluid);
  // A process outside any job's cgroup may be a part of whichever job is awaited.
  return now - job.labelled < kLongestWaitOutsideJobs;
}

bool AreLabelsFinal(const Job& job, const LedgerOptions& options, Time now) {
  const Owner& owner = job.owner;
  if (const std::optional<Allocation>& told = job.allocation) {
    const bool has_account = told->source == AllocationSource::kSlurm || !owner.account.empty();
    if (owner.is_pod() || (told->owner.has_user() && has_account)) return true;
  }
  const bool is_outside_jobs = !job.allocation && !owner.has_job_or_pod();
  int intervals = kIntervalsForJob;
  if (is_outside_jobs && !IsRootOutsideJobs(owner))
    intervals = options.has_job_map ? kIntervalsForUser : 0;
  if (now - job.labelled < intervals * options.interval) return false;
  if (job.last_awaited) {
    const Time heard = job.running ? job.seen : now;  // No report comes in a pause.
    if (heard - *job.last_awaited < kIntervalsForAnswer * options.interval) return false;
  }
  if (job.unnamed) return !job.running && now - job.seen > kLongestWaitForName;
  return !job.running || owner.has_user() || owner == Owner::Unknown();
}

}  // namespace gputally
