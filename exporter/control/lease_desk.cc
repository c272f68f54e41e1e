#include "control/lease_desk.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/epoll.h>

#include <algorithm>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "control/lease_file.h"
#include "control/refusal.h"
#include "sources/host/proc_stat.h"

namespace gputally {
namespace {

constexpr size_t kMaxLeases = 2048;
constexpr size_t kMaxLeasesOfAUser = 256;
constexpr size_t kMaxUnidentified = 4096;
// GPUs report in a burst; the queue is gone through once for all of them.
constexpr Duration kBurst = std::chrono::milliseconds(20);
// A GPU's processes and memory are read within this long after a job has ended.
constexpr Duration kReadingLag = std::chrono::seconds(2);
// How long a place in the queue is kept after a restart. Those behind it wait meanwhile.
constexpr Duration kTimeToReturn = std::chrono::seconds(5);

// The pids of SO_PEERCRED are those of our own /proc, wherever path.procfs points.
OwnerPaths WithOwnProc(OwnerPaths paths) {
  paths.procfs = "/proc";
  return paths;
}

ProcessId IdOf(int pid, const std::vector<ProcessId>& lineage) {
  return lineage.empty() ? ProcessId{.pid = pid} : lineage.front();
}

// None if the process has ended, even if another has its pid now.
UniqueFd Reopen(const ProcessId& id) {
  UniqueFd process = OpenProcess(id.pid);
  const std::optional<ProcStat> stat =
      ParseProcStat(ReadFile(fmt::format("/proc/{}/stat", id.pid)).value_or(""));
  // Where /proc hides other users' processes, the pid alone must do.
  if (stat && id.start_time != 0 && stat->start_time != id.start_time) return {};
  return process;
}

bool HasEnded(const UniqueFd& process) {
  pollfd entry{.fd = process.get(), .events = POLLIN};
  return poll(&entry, 1, 0) > 0;
}

}  // namespace

LeaseDesk::LeaseDesk(EventLoop& loop, Collector& collector, ControlServer& server,
                     const OwnerPaths& paths, std::function<void()> on_change)
    : loop_(loop),
      collector_(collector),
      node_(collector.node()),
      server_(server),
      on_change_(std::move(on_change)),
      file_(server.path() + ".leases"),
      resolver_(std::make_shared<OwnerResolver>(WithOwnProc(paths))),
      workers_(1, kMaxUnidentified),
      decision_(loop, [this] { Decide(); }),
      return_deadline_(loop, [this] { DropAbsentees(); }) {
  Restore();
}

void LeaseDesk::Restore() {
  LeaseRecords records = LoadLeases(file_);
  for (Lease& lease : records.leases) {
    if (UniqueFd process = Reopen(lease.process)) Hold(std::move(lease), std::move(process));
  }
  for (const ProcessId& waiting : records.waiting) {
    if (!Reopen(waiting)) continue;
    applicants_.push_back({.caller = {.pid = waiting.pid}, .job = {.lineage = {waiting}}});
  }
  if (holders_.empty() && applicants_.empty()) return;
  log::Info("from {}: {} lease(s), {} waiting job(s)", file_, holders_.size(), applicants_.size());
  return_deadline_.After(kTimeToReturn);
}

void LeaseDesk::DropAbsentees() {
  unsaved_ |= applicants_.remove_if([](const Applicant& each) { return each.IsAway(); }) > 0;
  decision_.Within({});
}

void LeaseDesk::Request(const Caller& caller, std::string pool, JobRequest job, bool wait) {
  if (caller.pid == 0) {
    throw std::runtime_error(
        "the daemon cannot see this process; it needs the host's PID namespace");
  }
  UniqueFd process = OpenProcess(caller.pid);
  if (!process) throw std::runtime_error("cannot follow this process: " + ErrorText(errno));
  Identify(caller);
  auto place = std::ranges::find_if(applicants_, [&](const Applicant& each) {
    return each.IsAway() && each.caller.pid == caller.pid;
  });
  if (place != applicants_.end()) place = applicants_.erase(place);
  applicants_.insert(place, {caller, std::move(pool), std::move(job), wait, std::move(process)});
}

void LeaseDesk::Identify(const Caller& caller) {
  const bool queued = workers_.Run([this, caller, resolver = resolver_, post = loop_.Poster()] {
    post([this, caller, identity = resolver->Resolve({&caller.pid, 1}).front()] {
      for (Applicant& applicant : applicants_) {
        if (applicant.caller.connection != caller.connection) continue;
        applicant.owner = identity.owner;
        if (identity.lineage.empty()) applicant.owner->user = std::to_string(caller.uid);
        applicant.job.lineage = identity.lineage;
      }
      decision_.Within({});
    });
  });
  if (!queued) throw std::runtime_error("too many requests at once; try again");
}

void LeaseDesk::Withdraw(uint64_t connection) {
  unsaved_ |= applicants_.remove_if(
                  [&](const Applicant& each) { return each.caller.connection == connection; }) > 0;
  decision_.Within(kBurst);
}

void LeaseDesk::Reconsider() {
  if (!applicants_.empty()) decision_.Within(kBurst);
}

void LeaseDesk::Decide() {
  node_.waiting_jobs.clear();
  std::set<std::string> awaited;
  auto applicant = applicants_.begin();
  while (collector_.ready() && applicant != applicants_.end() && applicant->owner) {
    applicant = Decide(*applicant, awaited) ? applicants_.erase(applicant) : std::next(applicant);
  }
  // Replies leave on the loop's next turn, so no job starts on a lease that is not in the file.
  if (std::exchange(unsaved_, false)) Save();
  on_change_();
}

// Returns whether the applicant is done with.
bool LeaseDesk::Decide(Applicant& applicant, std::set<std::string>& awaited) {
  const uint64_t connection = applicant.caller.connection;
  const auto refuse = [&](const std::string& reason) {
    server_.Reply(connection, "error " + reason);
    unsaved_ |= applicant.wait;
    return true;
  };
  if (HasEnded(applicant.process)) return refuse("the process that connected has ended");
  // A connection can outlive the process that made it, whose pid may then go to another user.
  const auto earlier = node_.leases.active().find(applicant.caller.pid);
  if (earlier != node_.leases.active().end() && earlier->second.uid != applicant.caller.uid) {
    return refuse("this process holds another user's lease");
  }
  const Pool& pool = *node_.FindPool(applicant.pool);
  const JobRequest& job = applicant.job;
  const Placement placement = Place(node_, pool, job, awaited, Clock::now());
  if (placement.suitable.size() >= job.gpus) {
    const size_t own = std::ranges::count_if(node_.leases.active(), [&](const auto& entry) {
      return entry.second.uid == applicant.caller.uid;
    });
    if (own >= kMaxLeasesOfAUser || holders_.size() >= kMaxLeases) {
      return refuse(fmt::format("too many leases: the limit is {} a user, {} in all",
                                kMaxLeasesOfAUser, kMaxLeases));
    }
    Grant(applicant, placement);
    return true;
  }
  // Until every GPU has reported, nobody knows which there will be.
  const bool hopeless = !placement.IsPossible(job) && collector_.knows_all_gpus();
  const bool looks_again =
      Clock::now() < applicant.arrival + kReadingLag && MayBeFreeAlready(placement);
  if (hopeless || !(applicant.wait || looks_again))
    return refuse(ExplainRefusal(node_, pool, job, placement));
  for (std::string& uuid : placement.Awaited(job)) awaited.insert(std::move(uuid));
  if (!applicant.wait) {
    decision_.Within(kReadingLag / 4);
    return false;
  }

  if (!std::exchange(applicant.told_to_wait, true)) {
    server_.TellWhileWaiting(connection, "waiting " + ExplainRefusal(node_, pool, job, placement));
    unsaved_ = true;
  }
  ++node_.waiting_jobs[applicant.pool];
  return false;
}

// In a loop over jobs, the next one asks before the GPU's readings show that the last has gone.
bool LeaseDesk::MayBeFreeAlready(const Placement& placement) const {
  return std::ranges::any_of(placement.rejections, [this](const Rejection& each) {
    return (each.obstacle == Obstacle::kInUse || each.obstacle == Obstacle::kMemoryTaken) &&
           node_.leases.LastEnd(each.gpu->identity.uuid) > Clock::now() - kReadingLag;
  });
}

void LeaseDesk::Grant(Applicant& applicant, const Placement& placement) {
  const JobRequest& job = applicant.job;
  std::vector<const Gpu*> gpus = placement.suitable;
  gpus.resize(job.gpus);
  std::ranges::sort(gpus, {}, &Gpu::number);
  Lease lease{.process = IdOf(applicant.caller.pid, job.lineage),
              .uid = applicant.caller.uid,
              .owner = *applicant.owner,
              .memory = job.memory,
              .exclusive = job.exclusive,
              .start = Clock::now()};
  std::vector<std::string> numbers;
  for (const Gpu* gpu : gpus) {
    lease.gpus.push_back(gpu->identity.uuid);
    numbers.push_back(std::to_string(gpu->number));
  }
  server_.Reply(applicant.caller.connection,
                fmt::format("ok {} {}", Join(lease.gpus, ","), Join(numbers, ",")));
  log::Debug("leased GPU {} to uid {}", Join(numbers, ","), lease.uid);
  Hold(std::move(lease), std::move(applicant.process));
  unsaved_ = true;
}

void LeaseDesk::Hold(Lease lease, UniqueFd process) {
  const int pid = lease.process.pid;
  holders_.erase(pid);
  Holder& holder = holders_[pid];
  holder.process = std::move(process);
  holder.watch.emplace(loop_, holder.process.get(), EPOLLIN, [this, pid](uint32_t) { End(pid); });
  node_.leases.Grant(std::move(lease), Clock::now());
}

void LeaseDesk::End(int pid) {
  holders_.erase(pid);
  node_.leases.End(pid, Clock::now());
  unsaved_ = true;
  decision_.Within({});
}

void LeaseDesk::Save() {
  LeaseRecords records;
  for (const auto& [pid, lease] : node_.leases.active()) records.leases.push_back(lease);
  for (const Applicant& each : applicants_) {
    if (each.wait || each.IsAway())
      records.waiting.push_back(IdOf(each.caller.pid, each.job.lineage));
  }
  try {
    SaveLeases(file_, records);
    saving_fails_ = false;
  } catch (const std::system_error& error) {
    if (!std::exchange(saving_fails_, true)) {
      log::Error("leases will not survive a restart: cannot write {}", error.what());
    }
  }
}

}  // namespace gputally
