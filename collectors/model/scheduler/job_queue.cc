#include "model/scheduler/job_queue.h"

#include <algorithm>
#include <map>
#include <utility>

namespace gputally {

// One pass over the queue.
class JobQueue::Round {
 public:
  Round(const Devices& devices, const std::vector<Pool>& pools, Leases& leases,
        const LeaseLimits& limits, Time now, const Surroundings& surroundings)
      : knows_every_gpu_(devices.KnowsEveryGpu()),
        leases_(leases),
        limits_(limits),
        now_(now),
        surroundings_(surroundings) {
    for (const Gpu& gpu : devices.gpus())
      candidates_.emplace(&gpu, Candidate{&gpu, OccupancyOf(gpu)});
    for (const Pool& pool : pools) {
      std::vector<Candidate*>& members = pools_[pool.name()];
      if (!pool.holds_gpus()) continue;
      for (const std::string& uuid : pool.devices())
        members.push_back(&candidates_.at(devices.Find(uuid)));
    }
  }

  // Nothing if there is no news for the job.
  std::optional<Decision> Decide(Entry& entry) {
    using enum Decision::Kind;
    const Application& application = entry.application;
    const JobRequest& job = application.job;
    // A connection can outlive the process that made it, whose pid may then go to another user.
    const auto earlier = leases_.active().find(application.pid);
    if (earlier != leases_.active().end() && earlier->second.uid != application.uid) {
      return Decision{kLeaseOfAnotherUser, application};
    }

    Placement placement =
        Place(pools_.at(application.pool), job, *entry.owner, surroundings_.host_memory);
    if (placement.suitable.size() >= job.gpus) {
      if (leases_.CountOf(application.uid) >= limits_.of_a_user ||
          leases_.active().size() >= limits_.in_all) {
        return Decision{kOverLimit, application};
      }
      if (!job.is_test) placement.suitable.resize(job.gpus);
      std::ranges::sort(placement.suitable, {}, &Gpu::number);
      Grant(entry, placement.suitable);
      return Decision{kGranted, application, std::move(placement)};
    }

    // A job that was waiting before a restart may wait for a lost GPU, which this daemon never saw.
    const bool hopeless = knows_every_gpu_ && !entry.returned && !placement.IsPossible(job);
    const bool stays = application.wait || (!job.is_test && now_ < entry.arrival + kReadingLag &&
                                            MayBeFreeAlready(placement));
    if (hopeless || !stays) return Decision{kNoRoom, application, std::move(placement)};
    entry.kept_gpus.clear();
    for (const Gpu* gpu : placement.Awaited(job)) {
      if (!std::exchange(candidates_.at(gpu).awaited, true)) entry.kept_gpus.push_back(gpu->number);
    }
    std::ranges::sort(entry.kept_gpus);
    if (!application.wait || std::exchange(entry.waits, true)) return std::nullopt;
    return Decision{kWaits, application, std::move(placement)};
  }

 private:
  Occupancy OccupancyOf(const Gpu& gpu) const {
    const auto given = surroundings_.given.find(gpu.identity.uuid);
    return {gpu, leases_.On(gpu.identity.uuid),
            given == surroundings_.given.end() ? std::vector<Allocation>() : given->second, now_};
  }

  // When a script runs one job after another, the next job asks before the GPU's readings show that
  // the last one has gone.
  bool MayBeFreeAlready(const Placement& placement) const {
    return std::ranges::any_of(placement.rejections, [this](const Rejection& each) {
      return (each.obstacle == Obstacle::kInUse || each.obstacle == Obstacle::kMemoryTaken) &&
             leases_.LastEnd(each.gpu->identity.uuid) > now_ - kReadingLag;
    });
  }

  void Grant(const Entry& entry, const std::vector<const Gpu*>& gpus) {
    const Application& application = entry.application;
    Lease lease{.process = entry.process(),
                .uid = application.uid,
                .owner = application.job.is_unbilled ? Owner::Test() : *entry.owner,
                .memory = application.job.memory,
                .exclusive = application.job.exclusive,
                .start = now_};
    for (const Gpu* gpu : gpus) {
      lease.gpus.push_back(gpu->identity.uuid);
      candidates_.at(gpu).occupancy.Add(lease.On(gpu->identity.uuid));
    }
    const bool replaces = leases_.active().contains(application.pid);
    leases_.Grant(std::move(lease), now_);
    if (!replaces) return;
    for (auto& [gpu, candidate] : candidates_) candidate.occupancy = OccupancyOf(*gpu);
  }

  bool knows_every_gpu_;
  Leases& leases_;
  const LeaseLimits& limits_;
  Time now_;
  const Surroundings& surroundings_;
  std::map<const Gpu*, Candidate> candidates_;
  std::map<std::string, std::vector<Candidate*>> pools_;
};

ProcessId JobQueue::Entry::process() const {
  const std::vector<ProcessId>& lineage = application.job.lineage;
  return lineage.empty() ? ProcessId{.pid = application.pid} : lineage.front();
}

void JobQueue::KeepPlace(const ProcessId& process) {
  entries_.push_back({{.pid = process.pid, .job = {.lineage = {process}}, .wait = true}});
}

void JobQueue::DropKeptPlaces() { Withdraw(0); }

void JobQueue::Add(Application application, Time now) {
  auto place = std::ranges::find_if(entries_, [&](const Entry& each) {
    return each.application.ticket == 0 && each.application.pid == application.pid;
  });
  const bool returned = place != entries_.end();
  if (returned) place = entries_.erase(place);
  entries_.insert(place,
                  {.application = std::move(application), .arrival = now, .returned = returned});
}

void JobQueue::Identify(uint64_t ticket, const ProcessIdentity& identity) {
  for (Entry& entry : entries_) {
    if (entry.application.ticket != ticket) continue;
    entry.owner = identity.owner;
    if (identity.lineage.empty()) entry.owner->user = std::to_string(entry.application.uid);
    entry.application.job.lineage = identity.lineage;
  }
}

void JobQueue::Withdraw(uint64_t ticket) {
  entries_.remove_if([&](const Entry& each) { return each.application.ticket == ticket; });
}

std::vector<Decision> JobQueue::Decide(const Devices& devices, const std::vector<Pool>& pools,
                                       Leases& leases, const LeaseLimits& limits, Time now,
                                       const Surroundings& surroundings) {
  std::vector<Decision> decisions;
  if (entries_.empty()) return decisions;
  Round round(devices, pools, leases, limits, now, surroundings);
  for (auto entry = entries_.begin(); entry != entries_.end() && entry->owner;) {
    std::optional<Decision> decision = round.Decide(*entry);
    const bool done = decision && decision->kind != Decision::Kind::kWaits;
    entry = done ? entries_.erase(entry) : std::next(entry);
    if (decision) decisions.push_back(std::move(*decision));
  }
  return decisions;
}

bool JobQueue::NeedsAnotherLook() const {
  return std::ranges::any_of(
      entries_, [](const Entry& each) { return each.owner && !each.application.wait; });
}

std::vector<Waiter> JobQueue::Waiters() const {
  std::vector<Waiter> waiters;
  for (const Entry& each : entries_) {
    if (!each.waits) continue;
    waiters.push_back(
        {*each.owner, each.application.pool, each.application.job, each.arrival, each.kept_gpus});
  }
  return waiters;
}

bool JobQueue::Keeps(int gpu) const {
  return std::ranges::any_of(
      entries_, [&](const Entry& each) { return std::ranges::count(each.kept_gpus, gpu) > 0; });
}

size_t JobQueue::CountWaiting() const { return std::ranges::count_if(entries_, &Entry::waits); }

size_t JobQueue::CountWaiting(std::string_view pool) const {
  return std::ranges::count_if(
      entries_, [&](const Entry& each) { return each.waits && each.application.pool == pool; });
}

std::vector<ProcessId> JobQueue::Places() const {
  std::vector<ProcessId> places;
  for (const Entry& entry : entries_) {
    if (entry.application.wait) places.push_back(entry.process());
  }
  return places;
}

JobQueue JobQueue::For(const Audience& audience) const {
  JobQueue shown = *this;
  for (Entry& entry : shown.entries_) {
    if (entry.owner && audience.Sees(*entry.owner)) continue;
    if (entry.owner) entry.owner = Owner();
    entry.application.pid = 0;
    entry.application.uid = 0;
    entry.application.job.lineage.clear();
  }
  return shown;
}

}  // namespace gputally
