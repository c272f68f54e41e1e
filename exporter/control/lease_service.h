#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include "base/process_handle.h"
#include "base/workers.h"
#include "control/lease_writer.h"
#include "control/server.h"
#include "sampler/owners/resolver.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Connects the scheduler's JobQueue to the machine: it identifies callers, sends them the queue's
// decisions, ends each lease with its process, and keeps leases and the queue in a file.
class LeaseService {
 public:
  // From the file beside the server's socket, takes up the leases and the places in the queue of
  // the processes that still run.
  LeaseService(EventLoop& loop, Supervisor& supervisor, ControlServer& server,
               const OwnerPaths& paths, bool hides_users, std::function<void()> on_change);

  // The reply comes later, through the server. Throws std::runtime_error to refuse at once.
  void Request(const Caller& caller, std::string pool, JobRequest job, bool wait);
  void Withdraw(uint64_t connection);
  // Call when the GPUs have changed.
  void Reconsider();
  void Flush();

 private:
  // Calls back when a process ends.
  struct Followed {
    ProcessHandle process;
    std::optional<EventLoop::Watch> watch;

    void Follow(EventLoop& loop, ProcessHandle handle, EventLoop::Task on_end);
  };

  void Restore();
  void IdentifyCallers();
  void Decide();
  std::string ReplyTo(const Decision& decision, const LeaseLimits& limits) const;
  void Hold(int pid, ProcessHandle process);
  void EndLease(int pid);
  std::optional<LeaseRecords> Records() const;

  EventLoop& loop_;
  Supervisor& supervisor_;
  Scheduler& scheduler_;
  ControlServer& server_;
  bool hides_users_;  // From each other.
  std::function<void()> on_change_;
  LeaseWriter file_;
  std::shared_ptr<OwnerResolver> resolver_;
  Workers workers_;
  std::deque<Caller> unidentified_;
  std::map<uint64_t, Followed> applicants_;  // By connection, which is also the queue's ticket.
  std::map<int, Followed> holders_;          // By pid.
  EventLoop::Timer identification_;
  EventLoop::Timer decision_;
  EventLoop::Timer return_deadline_;
};

}  // namespace gputally
