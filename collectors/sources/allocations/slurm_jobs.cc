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

// Slurm's authentication refuses a node whose clock is off by more than a few minutes, so the wall
// clock is about right whenever there is an answer.
Time SteadyAt(WallTime time, Moment now) {
  return now.steady + std::min(time - now.wall, Duration(0));
}

// Slurm gives a GPU to two jobs at once only if both have a share of it.
bool Collide(const Answer& one, const Answer& other) {
  return std::ranges::any_of(one.gpus, [&](const GivenGpu& mine) {
    return std::ranges::any_of(other.gpus, [&](const GivenGpu& theirs) {
      return mine.name == theirs.name && !(mine.shared && theirs.shared);
    });
  });
}

}  // namespace

bool Jobs::KnownJob::NeedsRecheck() const {
  if (over || !holds_gpus()) return false;
  return running() ? content < Content::kStep : content || !lasts;
}

bool Jobs::KnownJob::IsDue(Time now) const {
  if (!answer) return true;
  if (NeedsRecheck()) return recheck <= now;
  return running() && !over && holds_gpus() && answered + kStepRecheck <= now;
}

bool Jobs::IsGiven(const std::string& gpu) const {
  return std::ranges::any_of(jobs_, [&](const auto& entry) {
    const KnownJob& job = entry.second;
    return job.answer && (job.running() || job.NeedsRecheck()) &&
           std::ranges::count(job.answer->gpus, gpu, &GivenGpu::name) > 0;
  });
}

void Jobs::SeeListed(const std::string& id, Time now) {
  const bool is_known = std::ranges::any_of(jobs_, [&](const auto& entry) {
    const KnownJob& job = entry.second;
    return entry.first.id == id || (job.answer && job.answer->owner.slurm_job == id);
  });
  // As one whose step has just ended: it is billed from Slurm's start, and asked about until its
  // end.
  if (!is_known && jobs_.size() < kMaxJobs)
    jobs_[{id}] = {.start = now, .end = now, .first_seen = now, .start_is_known = false};
}

void Jobs::See(const JobCgroups& cgroups, Time now) {
  // When a cgroup came or went is not known; the middle is right on average.
  const Time middle = now - (now - last_look_.value_or(now)) / 2;
  for (auto& [question, job] : jobs_) {
    const auto cgroup = cgroups.find(question.id);
    const bool present = cgroup != cgroups.end() && cgroup->second.inode == question.inode;
    Follow(job, present ? &cgroup->second : nullptr, middle, now);
  }
  std::erase_if(jobs_, [&](const auto& entry) {
    const KnownJob& job = entry.second;
    // A leftover cgroup would be taken for a new job's.
    if (job.content) return false;
    if (jobs_.size() >= kMaxJobs && job.answer && (job.ending_told || !job.holds_gpus())) {
      return job.end < now;
    }
    return job.end < now - (!job.answer || job.NeedsRecheck() ? kLongestOutage : kMemory);
  });
  for (const auto& [id, cgroup] : cgroups) {
    if (Add({id, cgroup.inode}, cgroup, middle, now)) continue;
    NoteRefusal(id, fmt::format("it is past the limit of {} jobs", kMaxJobs), now);
    break;
  }
  last_look_ = now;
}

void Jobs::Follow(KnownJob& job, const JobCgroup* cgroup, Time changed, Time now) {
  const std::optional<Content> content = cgroup ? std::optional(cgroup->content) : std::nullopt;
  // Add takes a cgroup that has filled up again for a new life.
  if (!job.running() && content > job.content) return;
  job.content = content;
  if (cgroup != nullptr) {
    job.lasts |= cgroup->lasts;
    job.most_content = std::max(job.most_content, cgroup->content);
  }
  if (job.running() && content < job.most_content) {
    job.end = std::max(job.start, changed);
    job.recheck_wait = kFirstRecheck;
    job.recheck = now + kFirstRecheck;
  }
}

// Returns false if there is no room for it.
bool Jobs::Add(const Question& question, const JobCgroup& cgroup, Time changed, Time now) {
  const auto known = jobs_.find(question);
  if (known != jobs_.end() && known->second.content == cgroup.content) return true;
  if (known == jobs_.end() && jobs_.size() >= kMaxJobs) return false;

  KnownJob job{.start = changed,
               .first_seen = now,
               .start_is_known = last_look_.has_value() || cgroup.began.has_value(),
               .content = cgroup.content,
               .most_content = cgroup.content,
               .lasts = cgroup.lasts};
  // It was there before gputally looked, or before it found where Slurm keeps its cgroups.
  if (cgroup.began && *cgroup.began < last_look_.value_or(now)) job.start = *cgroup.began;
  for (auto earlier = jobs_.lower_bound({question.id});
       earlier != jobs_.end() && earlier->first.id == question.id; ++earlier) {
    KnownJob& before = earlier->second;
    // Slurm's answer would be about the new life.
    if (!before.answer) before.answer.emplace();
    const bool may_go_on = !std::exchange(before.over, true);
    if (before.end < now - kRequeueDelay || before.returns < job.returns) continue;
    job.returns = before.returns + 1;
    if (job.returns > kMaxReturns && may_go_on && before.answer->owner != Owner()) {
      job.answer = before.answer;
      job.answered = before.answered;
      job.start = std::min(job.start, before.end);
      job.recheck = now + kFirstRecheck;
    }
  }
  // Only the controller can have started it, so that is back.
  if (!job.answer && last_look_) next_try_ = std::min(next_try_, now);
  jobs_[question] = std::move(job);
  return true;
}

std::optional<Jobs::Question> Jobs::Next(Time now) const {
  if (now < next_try_) return std::nullopt;
  const std::pair<const Question, KnownJob>* next = nullptr;
  // A job about which Slurm always fails must not keep the others waiting.
  for (const auto& entry : jobs_) {
    const KnownJob& job = entry.second;
    if (job.IsDue(now) && (next == nullptr || job.failures < next->second.failures)) next = &entry;
  }
  return next == nullptr ? std::nullopt : std::optional(next->first);
}

void Jobs::Answered(const Question& question, Answer answer, Moment now) {
  retry_after_ = {};
  outage_.clear();
  const auto entry = jobs_.find(question);
  if (entry == jobs_.end()) return;
  KnownJob& job = entry->second;
  job.answered = now.steady;
  if (job.answer) {
    // Slurm can move the start of a job that runs, so only its end counts against a slurmstepd.
    if (job.NeedsRecheck() || (job.running() && (answer.over || answer.end)))
      TakeRecheck(job, answer, now);
    return;
  }
  job.recheck = now.steady + kFirstRecheck;
  job.over = answer.over;
  if (answer.over && job.running()) {
    // With its slurmstepd still there, it has only just ended. Else the cgroup is a leftover.
    if (job.most_content < Content::kStep || !answer.end) answer.gpus.clear();
    job.end = answer.end ? std::max(job.start, SteadyAt(*answer.end, now)) : job.start;
    if (job.end == job.start) answer.gpus.clear();
  } else if (answer.over && answer.end && !job.lasts) {
    job.end = std::max(job.end, SteadyAt(*answer.end, now));
  }
  job.answer = std::move(answer);
  if (!job.holds_gpus()) return;
  Backdate(question, job, now);
  if (job.running()) EndDisplaced(job);
}

// Goes back to Slurm's start of the job where the cgroup does not tell it, but not into time that
// is another job's, or that an earlier life of this one was billed for.
void Jobs::Backdate(const Question& question, KnownJob& job, Moment now) {
  if (!job.answer->start || (job.lasts && job.start_is_known)) return;
  Time start = SteadyAt(*job.answer->start, now);
  for (const auto& [other_question, other] : jobs_) {
    if (&other == &job || !other.answer || other.running()) continue;
    if (other.holds_gpus() &&
        (other_question.id == question.id || Collide(*job.answer, *other.answer))) {
      start = std::max(start, other.end);
    }
  }
  job.start = std::min(job.start, start);
}

// A job whose GPU has gone to the next one is over, whatever is stuck in its cgroup.
void Jobs::EndDisplaced(const KnownJob& job) {
  for (auto& [question, other] : jobs_) {
    if (&other == &job || !other.answer || !Collide(*job.answer, *other.answer)) continue;
    const bool earlier =
        std::pair(other.answer->start, other.start) < std::pair(job.answer->start, job.start);
    if (!earlier || !other.running()) continue;
    other.over = true;
    other.end = std::max(other.start, job.start);
  }
}

void Jobs::TakeRecheck(KnownJob& job, const Answer& answer, Moment now) {
  const bool same_run = answer.start == job.answer->start && (answer.end || !answer.over);
  job.over = !same_run || answer.end.has_value();
  job.recheck_wait = std::min(2 * job.recheck_wait, kLastRecheck);
  job.recheck = now.steady + job.recheck_wait;
  const Time held_until = same_run && answer.end ? SteadyAt(*answer.end, now) : now.steady;
  if (job.running()) {
    if (job.over) job.end = std::max(job.start, held_until);
  } else if (same_run && held_until > job.end) {
    if (std::exchange(job.ending_told, false)) job.start = job.end;
    job.end = held_until;
  }
}

void Jobs::Refused(const Question& question, const std::string& cause, Moment now) {
  const auto entry = jobs_.find(question);
  const bool is_recheck = entry != jobs_.end() && entry->second.answer;
  Answered(question, {.over = is_recheck && entry->second.NeedsRecheck()}, now);
  if (is_recheck) return;
  if (entry != jobs_.end()) entry->second.refused = true;
  NoteRefusal(question.id, cause, now.steady);
}

void Jobs::NoteRefusal(const std::string& id, const std::string& cause, Time now) {
  // The log gets a line for each new text, and Slurm may refuse every job in the same way.
  if (refusal_.empty() || (now > refusal_time_ + kMemory && Untold(Time::min()).size() <= 1)) {
    refusal_ = fmt::format("job {}: {}", id, cause);
  }
  refusal_time_ = now;
}

void Jobs::Failed(const Question& question, const std::string& cause, double chance, Time now) {
  if (const auto entry = jobs_.find(question); entry != jobs_.end()) ++entry->second.failures;
  retry_after_ = std::clamp(2 * retry_after_, kFirstRetry, kLastRetry);
  next_try_ = now + std::chrono::round<Duration>(retry_after_ * (0.5 + chance));
  outage_ = cause;
}

Content Jobs::MostContent(const Question& question) const {
  const auto entry = jobs_.find(question);
  return entry == jobs_.end() ? Content::kNothing : entry->second.most_content;
}

bool Jobs::IsNew(const Question& question) const {
  const auto entry = jobs_.find(question);
  return entry != jobs_.end() && entry->second.running() && !entry->second.answer;
}

std::set<std::string> Jobs::Holders() const {
  std::set<std::string> users;
  for (const auto& [question, job] : jobs_) {
    if (job.holds_gpus() && (job.running() || job.NeedsRecheck()))
      users.insert(job.answer->owner.user);
  }
  return users;
}

std::vector<Allocation> Jobs::TakeAllocations() {
  std::vector<Allocation> allocations;
  for (auto& [question, job] : jobs_) {
    if (!job.answer || std::exchange(job.ending_told, !job.running())) continue;
    for (const GivenGpu& gpu : job.answer->gpus) {
      allocations.push_back({.gpu = gpu.name,
                             .owner = job.answer->owner,
                             .start = job.start,
                             .end = job.end,
                             .source = AllocationSource::kSlurm,
                             .sluid = IsSluid(question.id) ? question.id : "",
                             .gpu_type = gpu.type});
    }
  }
  return allocations;
}

std::set<std::string> Jobs::Unanswered() const {
  std::set<std::string> ids;
  for (const auto& [question, job] : jobs_) {
    if (!job.answer) ids.insert(question.id);
  }
  return ids;
}

std::set<std::string> Jobs::Untold(Time before) const {
  std::set<std::string> ids;
  for (const auto& [question, job] : jobs_) {
    const bool untold = job.refused || (!job.answer && job.first_seen <= before);
    if (untold && job.running() && job.content > Content::kNothing) ids.insert(question.id);
  }
  return ids;
}

std::string Jobs::Failure(Time now) const {
  if (!outage_.empty() && !Unanswered().empty()) return outage_;
  return now <= refusal_time_ + kMemory || !Untold(Time::min()).empty() ? refusal_ : "";
}

}  // namespace gputally::slurm
