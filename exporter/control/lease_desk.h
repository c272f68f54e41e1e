#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "base/workers.h"
#include "control/server.h"
#include "model/scheduler/placement.h"
#include "sources/owners/resolver.h"
#include "supervisor/collector.h"

namespace gputally {

// Grants leases in order of arrival, ends each with its process, and keeps them in a file.
class LeaseDesk {
 public:
  // From the file beside the server's socket, takes up the leases and the places in the queue of
  // the processes that still run.
  LeaseDesk(EventLoop& loop, Collector& collector, ControlServer& server, const OwnerPaths& paths,
            std::function<void()> on_change);

  // The reply comes later, through the server. Throws std::runtime_error to refuse at once.
  void Request(const Caller& caller, std::string pool, JobRequest job, bool wait);
  void Withdraw(uint64_t connection);

  // Call when the GPUs have changed.
  void Reconsider();

 private:
  struct Applicant {
    Caller caller;
    std::string pool;
    JobRequest job;
    bool wait = false;
    UniqueFd process;
    std::optional<Owner> owner;  // Nothing until /proc has been read.
    bool told_to_wait = false;
    Time arrival = Clock::now();

    // It waited before a restart, and has not asked again yet.
    bool IsAway() const { return caller.connection == 0; }
  };
  struct Holder {
    UniqueFd process;
    std::optional<EventLoop::Watch> watch;
  };

  void Restore();
  void DropAbsentees();
  void Identify(const Caller& caller);
  void Decide();
  bool Decide(Applicant& applicant, std::set<std::string>& awaited);
  bool MayBeFreeAlready(const Placement& placement) const;
  void Grant(Applicant& applicant, const Placement& placement);
  void Hold(Lease lease, UniqueFd process);
  void End(int pid);
  void Save();

  EventLoop& loop_;
  Collector& collector_;
  Node& node_;
  ControlServer& server_;
  std::function<void()> on_change_;
  std::string file_;
  std::shared_ptr<OwnerResolver> resolver_;
  Workers workers_;
  std::list<Applicant> applicants_;
  std::map<int, Holder> holders_;
  EventLoop::Timer decision_;
  EventLoop::Timer return_deadline_;
  bool unsaved_ = false;
  bool saving_fails_ = false;
};

}  // namespace gputally
