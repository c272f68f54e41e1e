#include "sources/allocations/slurm_jobs.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace gputally::slurm {
namespace {

// Without PrologFlags=Contain, a job's cgroup comes and goes with each of its steps. After this
// many returns it is taken for the same job, unless it was away for as long as a requeued one
// waits.
constexpr int kMaxReturns = 2;
constexpr Duration kRequeueDelay = std::chrono::seconds(100);

}  // namespace

void Jobs::See(const JobCgroups& cgroups, Time now) {
  // When a cgroup came or went is not known; the middle is right on average.
  const Time middle = now - (now - last_look_.value_or(now)) / 2;
  last_look_ = now;
  for (auto& [question, job] : jobs_) {
    const auto cgroup = cgroups.find(question.id);
    const bool present = cgroup != cgroups.end() && cgroup->second == question.inode;
    if (!present) job.end = std::min(job.end, middle);
  }
  std::erase_if(jobs_, [&](const auto& entry) {
    const Job& job = entry.second;
    const bool holds_nothing = job.answer && job.answer->gpus.empty();
    const bool crowded = jobs_.size() >= kMaxJobs && (job.ending_told || holds_nothing);
    return job.end < (crowded ? now : now - kMemory);
  });
  for (const auto& [id, inode] : cgroups) {
    const auto known = jobs_.find({id, inode});
    if (known != jobs_.end() && known->second.end == Time::max()) continue;
    if (jobs_.size() >= kMaxJobs) {
      Refused({id, inode}, fmt::format("it is past the limit of {} jobs", kMaxJobs), now);
      return;
    }
    Job job{.start = middle};
    for (auto earlier = jobs_.lower_bound({id}); earlier != jobs_.end() && earlier->first.id == id;
         ++earlier) {
      Job& before = earlier->second;
      // Slurm's answer would be about the new life.
      if (!before.answer) before.answer.emplace();
      if (before.end < now - kRequeueDelay || before.returns < job.returns) continue;
      job.returns = before.returns + 1;
      if (job.returns > kMaxReturns && before.answer->owner != Owner()) job.answer = before.answer;
    }
    jobs_[{id, inode}] = std::move(job);
  }
}

std::optional<Jobs::Question> Jobs::Next(Time now) const {
  if (now < next_try_) return std::nullopt;
  const std::pair<const Question, Job>* next = nullptr;
  // A job about which Slurm always fails must not keep the others waiting.
  for (const auto& entry : jobs_) {
    if (!entry.second.answer &&
        (next == nullptr || entry.second.failures < next->second.failures)) {
      next = &entry;
    }
  }
  return next == nullptr ? std::nullopt : std::optional(next->first);
}

void Jobs::Answered(const Question& question, Answer answer) {
  retry_after_ = {};
  outage_.clear();
  const auto entry = jobs_.find(question);
  if (entry == jobs_.end() || entry->second.answer) return;
  if (answer.over && entry->second.end == Time::max()) answer.gpus.clear();
  entry->second.answer = std::move(answer);
}

void Jobs::Refused(const Question& question, const std::string& cause, Time now) {
  Answered(question, {});
  // The log gets a line for each new text, and Slurm may refuse every job in the same way.
  if (refusal_.empty() || now > refusal_time_ + kMemory) {
    refusal_ = fmt::format("job {}: {}", question.id, cause);
  }
  refusal_time_ = now;
}

void Jobs::Failed(const Question& question, const std::string& cause, double chance, Time now) {
  if (const auto entry = jobs_.find(question); entry != jobs_.end()) ++entry->second.failures;
  retry_after_ = std::clamp(2 * retry_after_, kFirstRetry, kLastRetry);
  next_try_ = now + std::chrono::round<Duration>(retry_after_ * (0.5 + chance));
  outage_ = cause;
}

std::vector<Allocation> Jobs::TakeAllocations() {
  std::vector<Allocation> allocations;
  for (auto& [question, job] : jobs_) {
    if (!job.answer || std::exchange(job.ending_told, job.end != Time::max())) continue;
    for (const GivenGpu& gpu : job.answer->gpus) {
      allocations.push_back({.gpu = gpu.name,
                             .owner = job.answer->owner,
                             .start = job.start,
                             .end = job.end,
                             .source = AllocationSource::kSlurm,
                             .sluid = IsSluid(question.id) ? question.id : ""});
    }
  }
  return allocations;
}

std::string Jobs::Failure(Time now) const {
  const bool awaited =
      std::ranges::any_of(jobs_, [](const auto& entry) { return !entry.second.answer; });
  if (awaited && !outage_.empty()) return outage_;
  return now <= refusal_time_ + kMemory ? refusal_ : "";
}

}  // namespace gputally::slurm
