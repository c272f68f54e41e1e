#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "control/health_service.h"
#include "control/lease_service.h"
#include "control/server.h"
#include "control/usage_service.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Answers the requests of the control socket.
class ControlService {
 public:
  // Throws std::system_error if it cannot listen on `path`.
  ControlService(EventLoop& loop, Supervisor& supervisor, const Settings& settings,
                 const std::string& path, std::function<void()> on_change);

  // Call when the supervisor has changed something.
  void OnCollected();

  // Runs the loop until the lease file is current, but for a second at most.
  void ShutDown() { leases_.Flush(); }

 private:
  using Words = std::span<const std::string_view>;
  // Nothing if the reply comes later. A handler throws std::runtime_error to refuse.
  using Reply = std::optional<std::string>;

  Reply Handle(const Caller& caller, std::string_view line);
  Reply Next(const Caller& caller, Words words);
  Reply MarkBusy(const Caller& caller, Words words);
  Reply Lease(const Caller& caller, Words words);
  Reply Status(const Caller& caller, Words words);
  Reply Pause(const Caller& caller, Words words);
  Reply Resume(const Caller& caller, Words words);
  Reply Check(const Caller& caller, Words words);
  Reply Events(const Caller& caller, Words words);
  Reply Drain(const Caller& caller, Words words);
  Reply ClearFault(const Caller& caller, Words words);
  Reply Report(const Caller& caller, Words words);
  Reply Job(const Caller& caller, Words words);

  const Pool& PoolNamed(std::string_view name) const;
  void AnswerPauses(const std::string& reply);

  Supervisor& supervisor_;
  Node& node_;
  std::function<void()> on_change_;
  ControlServer server_;
  LeaseService leases_;
  HealthService health_;
  UsageService usage_;
  std::vector<uint64_t> pausing_;
  EventLoop::Timer pause_deadline_;
};

}  // namespace gputally
