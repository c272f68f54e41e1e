#include "control/lease_service.h"

#include <fmt/format.h>
#include <sys/epoll.h>

#include <chrono>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/log.h"
#include "base/proc_stat.h"
#include "base/text.h"
#include "control/limits.h"
#include "control/refusal.h"

namespace gputally {
namespace {

constexpr size_t kMaxUnidentified = 4096;
// GPUs report in a burst; the queue is gone through once for all of them.
constexpr Duration kBurst = std::chrono::milliseconds(20);
constexpr Duration kThreadRetry = std::chrono::milliseconds(200);
// How long a place in the queue is kept after a restart.
constexpr Duration kTimeToReturn = std::chrono::seconds(5);

// A lease is billed under the name that it is granted with, so a user's first request waits for it.
constexpr Duration kWaitForName = std::chrono::seconds(5);

// The pids of SO_PEERCRED are those of our own /proc, wherever path.procfs points.
OwnerPaths WithOwnProc(OwnerPaths paths) {
  paths.procfs = "/proc";
  return paths;
}

// None if the process has ended, even if another has its pid now.
ProcessHandle Reopen(const ProcessId& id) {
  ProcessHandle process(id.pid);
  const std::optional<ProcStat> stat =
      ParseProcStat(ReadFile(fmt::format("/proc/{}/stat", id.pid)).value_or(""));
  // Where /proc hides other users' processes, the pid alone must do.
  if (stat && id.start_time != 0 && stat->start_time != id.start_time) return {};
  return process;
}

Surroundings SurroundingsOf(const Node& node) {
  Surroundings surroundings{.host_memory = node.host().memory()};
  for (const Gpu& gpu : node.devices().gpus()) {
    surroundings.given[gpu.identity.uuid] = node.accounting().AllocationsOn(gpu);
  }
  return surroundings;
}

}  // namespace

void LeaseService::Followed::Follow(EventLoop& loop, ProcessHandle handle, EventLoop::Task on_end) {
  watch.reset();
  process = std::move(handle);
  watch.emplace(loop, process.fd(), EPOLLIN, [this, on_end = std::move(on_end)](uint32_t) {
    if (process.HasEnded()) on_end();
  });
}

LeaseService::LeaseService(EventLoop& loop, Supervisor& supervisor, ControlServer& server,
                           const OwnerPaths& paths, bool hides_users,
                           std::function<void()> on_change)
    : loop_(loop),
      supervisor_(supervisor),
      scheduler_(supervisor.node().scheduler()),
      server_(server),
      hides_users_(hides_users),
      on_change_(std::move(on_change)),
      file_(loop, server.path() + ".leases", [this] { return Records(); }),
      resolver_(std::make_shared<OwnerResolver>(WithOwnProc(paths),
                                                OwnerTiming{.wait_limit = kWaitForName})),
      workers_(16, kMaxUnidentified),
      identification_(loop, [this] { IdentifyCallers(); }),
      decision_(loop, [this] { Decide(); }),
      return_deadline_(loop, [this] {
        scheduler_.DropKeptPlaces();
        file_.Write();
        decision_.Within({});
      }) {
  Restore();
  server_.OnRebound([this] { file_.Write(); });
}

void LeaseService::Restore() {
  LeaseRecords records = LoadLeases(file_.path());
  for (Lease& lease : records.leases) {
    ProcessHandle process = Reopen(lease.process);
    if (!process) continue;
    Hold(lease.process.pid, std::move(process));
    scheduler_.RestoreLease(std::move(lease), loop_.now());
  }
  std::erase_if(records.waiting, [](const ProcessId& waiting) { return !Reopen(waiting); });
  for (const ProcessId& waiting : records.waiting) scheduler_.KeepPlace(waiting);
  if (holders_.empty() && records.waiting.empty()) return;
  log::Info("from {}: {} lease(s), {} waiting job(s)", file_.path(), holders_.size(),
            records.waiting.size());
  return_deadline_.After(kTimeToReturn);
}

void LeaseService::Request(const Caller& caller, std::string pool, JobRequest job, bool wait) {
  if (caller.pid == 0) {
    throw std::runtime_error(
        "the daemon cannot see this process; it needs the host's PID namespace");
  }
  if (unidentified_.size() >= kMaxUnidentified)
    throw std::runtime_error("too many requests at once; try again");
  ProcessHandle process(caller.pid);
  if (!process) throw std::runtime_error("cannot follow this process: " + ErrorText(errno));
  applicants_[caller.connection].Follow(
      loop_, std::move(process), [this, connection = caller.connection] {
        Withdraw(connection);
        server_.Reply(connection, "error the process that connected has ended");
      });
  scheduler_.Apply(
      {caller.connection, caller.pid, caller.uid, std::move(pool), std::move(job), wait},
      loop_.now());
  unidentified_.push_back(caller);
  IdentifyCallers();
}

void LeaseService::IdentifyCallers() {
  for (; !unidentified_.empty(); unidentified_.pop_front()) {
    const bool queued = workers_.Run(
        [this, caller = unidentified_.front(), resolver = resolver_, post = loop_.Poster()] {
          ProcessIdentity identity;
          try {
            identity = resolver->Resolve({&caller.pid, 1}).front();
          } catch (const std::exception& error) {
            log::Warning("a job of uid {} goes by that number: {}", caller.uid, error.what());
          }
          post([this, caller, identity] {
            scheduler_.Identify(caller.connection, identity);
            decision_.Within({});
          });
        });
    if (!queued) return identification_.Within(kThreadRetry);
  }
}

void LeaseService::Withdraw(uint64_t connection) {
  if (applicants_.erase(connection) == 0) return;
  scheduler_.Withdraw(connection);
  file_.Write();
  decision_.Within(kBurst);
}

void LeaseService::Reconsider() {
  if (!scheduler_.queue().empty()) decision_.Within(kBurst);
}

void LeaseService::Flush() {
  bool done = false;
  file_.AfterWriting([&] { done = true; });
  loop_.RunUntil([&] { return done; });
}

void LeaseService::Decide() {
  on_change_();
  if (!supervisor_.ready()) return;
  // No job is refused for a lease whose end the next tick would show.
  for (auto next = holders_.begin(); next != holders_.end();) {
    const auto& [pid, holder] = *next++;
    if (holder.process.is_polled() && holder.process.HasEnded()) EndLease(pid);
  }
  const ControlLimits budget = CurrentControlLimits();
  const LeaseLimits limits{budget.leases_of_a_user, budget.leases};
  const Node& node = supervisor_.node();
  for (const Decision& decision :
       scheduler_.Decide(node.devices(), limits, loop_.now(), SurroundingsOf(node))) {
    const Application& application = decision.application;
    const bool granted = decision.kind == Decision::Kind::kGranted;
    const bool waits = decision.kind == Decision::Kind::kWaits;
    if (granted) {
      Followed& applicant = applicants_.at(application.ticket);
      applicant.watch.reset();
      Hold(application.pid, std::move(applicant.process));
      log::Debug("leased {} GPU(s) to uid {}", application.job.gpus, application.uid);
    }
    if (!waits) applicants_.erase(application.ticket);
    if (granted || application.wait) file_.Write();
    // No job should start on a lease that a restart would forget.
    file_.AfterWriting(
        [this, waits, connection = application.ticket, line = ReplyTo(decision, limits)] {
          if (!waits) return server_.Reply(connection, line);
          if (applicants_.contains(connection)) server_.TellWhileWaiting(connection, line);
        });
  }
  if (scheduler_.queue().NeedsAnotherLook()) decision_.Within(JobQueue::kReadingLag / 4);
}

std::string LeaseService::ReplyTo(const Decision& decision, const LeaseLimits& limits) const {
  const auto explanation = [&] {
    const bool sees_all = !hides_users_ || Caller{.uid = decision.application.uid}.IsOperator();
    const Node& node = supervisor_.node();
    return ExplainRefusal(node, sees_all ? node.audience() : Audience::Strangers(),
                          *scheduler_.FindPool(decision.application.pool), decision.application.job,
                          decision.placement);
  };
  switch (decision.kind) {
    case Decision::Kind::kGranted:
      break;
    case Decision::Kind::kWaits:
      return "waiting " + explanation();
    case Decision::Kind::kNoRoom:
      return "error " + explanation();
    case Decision::Kind::kOverLimit:
      return fmt::format("error too many leases: the limit is {} a user, {} in all",
                         limits.of_a_user, limits.in_all);
    case Decision::Kind::kLeaseOfAnotherUser:
      return "error this process holds another user's lease";
  }
  std::vector<std::string> uuids;
  std::vector<std::string> numbers;
  for (const Gpu* gpu : decision.placement.suitable) {
    uuids.push_back(gpu->identity.uuid);
    numbers.push_back(std::to_string(gpu->number));
  }
  // A test also learns why it did not get the others.
  return fmt::format("ok {} {}{}", Join(uuids, ","), Join(numbers, ","),
                     decision.application.job.is_test ? " " + explanation() : "");
}

void LeaseService::Hold(int pid, ProcessHandle process) {
  holders_[pid].Follow(loop_, std::move(process), [this, pid] { EndLease(pid); });
}

void LeaseService::EndLease(int pid) {
  holders_.erase(pid);
  scheduler_.EndLease(pid, loop_.now());
  file_.Write();
  decision_.Within({});
}

std::optional<LeaseRecords> LeaseService::Records() const {
  if (!server_.OwnsPath()) return std::nullopt;
  LeaseRecords records{.waiting = scheduler_.queue().Places()};
  for (const auto& [pid, lease] : scheduler_.leases().active()) records.leases.push_back(lease);
  return records;
}

}  // namespace gputally
