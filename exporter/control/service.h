#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "control/forget_service.h"
#include "control/health_service.h"
#include "control/lease_service.h"
#include "control/record_service.h"
#include "control/server.h"
#include "loop/off_loop.h"
#include "supervisor/supervisor.h"

namespace gputally {

// How a request reaches what the daemon serves over HTTP.
struct Publishers {
  std::function<void()> on_change;
  std::function<void(EventLoop::Task)> republish;  // See ForgetService.
};

// Answers the requests of the control socket.
class ControlService {
 public:
  // Throws std::system_error if it cannot listen on `path`.
  ControlService(EventLoop& loop, Supervisor& supervisor, StoreClient& store,
                 const Settings& settings, const std::string& path, const Publishers& publishers);

  // Call when the supervisor has changed something.
  void OnCollected();

  // Runs the loop until the lease file is current, but for a second at most.
  void ShutDown() { leases_.Flush(); }

  // Why the socket is gone and cannot be made anew; else empty.
  const std::string& failure() const { return server_.failure(); }

 private:
  enum class Access {
    kAll,
    kOwnNames,  // For all; where users are hidden from each other, the caller's name is looked up.
    kOperators,
  };

  struct Request {
    std::string_view name;
    std::string_view usage;
    size_t min_words;
    size_t max_words;
    Access access;
    std::function<ControlReply(const Caller&, Words)>
        handler;  // Throws std::runtime_error to refuse.
  };

  // Turns a refusal into its reply.
  ControlReply Answer(const Caller& caller, std::string_view line, bool is_looked_up);
  ControlReply Handle(Caller caller, std::string_view line, bool is_looked_up);
  // Answers once the caller's name is known. A user database can block.
  ControlReply LookUpAndAnswer(const Caller& caller, std::string line);
  ControlReply Next(const Caller& caller, Words words);
  ControlReply MarkBusy(const Caller& caller, Words words);
  ControlReply Lease(const Caller& caller, Words words);
  ControlReply LeaseForTest(const Caller& caller, Words words);
  ControlReply Status(const Caller& caller, Words words);
  ControlReply Pause(const Caller& caller, Words words);
  ControlReply Resume(const Caller& caller, Words words);

  const Pool& PoolNamed(std::string_view name) const;
  void AnswerPauses(const std::string& reply);

  EventLoop& loop_;
  Supervisor& supervisor_;
  Node& node_;
  std::function<void()> on_change_;
  bool hides_users_;
  ControlServer server_;
  LeaseService leases_;
  HealthService health_;
  RecordService record_;
  ForgetService forget_;
  OffLoop look_ups_;
  std::vector<Request> requests_;
  std::vector<uint64_t> pausing_;
  EventLoop::Timer pause_deadline_;
};

}  // namespace gputally
