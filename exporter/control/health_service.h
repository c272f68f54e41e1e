#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "control/protocol.h"
#include "control/server.h"
#include "model/health/verdict.h"
#include "store/store_client.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Answers the requests about the GPUs' health. Each throws std::runtime_error to refuse.
class HealthService {
 public:
  HealthService(EventLoop& loop, Supervisor& supervisor, StoreClient& store, ControlServer& server,
                std::function<void()> on_change)
      : loop_(loop),
        supervisor_(supervisor),
        store_(store),
        server_(server),
        on_change_(std::move(on_change)) {}

  ControlReply Check(const Caller& caller, Words words);
  ControlReply Drain(const Caller& caller, Words words);
  ControlReply ClearFault(const Caller& caller, Words words);
  ControlReply AcceptWeak(const Caller& caller, Words words);
  ControlReply TakeTestResult(const Caller& caller, Words words);

 private:
  // What a change has come to.
  struct Outcome {
    std::vector<std::string> sentences;
    bool complete = true;
  };

  void Describe(const Devices::Clearance& clearance, Outcome& outcome) const;
  const Gpu& GpuNamed(std::string_view name) const;
  ControlReply ReplyAfterSaving(const Caller& caller, Outcome outcome, bool explain);

  EventLoop& loop_;
  Supervisor& supervisor_;
  StoreClient& store_;
  ControlServer& server_;
  std::function<void()> on_change_;
};

}  // namespace gputally
