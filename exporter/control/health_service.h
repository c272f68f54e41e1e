#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "control/server.h"
#include "model/devices/verdict.h"
#include "supervisor/supervisor.h"

namespace gputally {

// Answers the requests about the GPUs' health. Each throws std::runtime_error to refuse; those that
// return nothing reply later, through the server.
class HealthService {
 public:
  HealthService(Supervisor& supervisor, ControlServer& server, std::function<void()> on_change)
      : supervisor_(supervisor), server_(server), on_change_(std::move(on_change)) {}

  // `gpu` is empty for the whole node.
  std::string Check(std::string_view gpu);
  void Events(const Caller& caller, const EventQuery& query);
  void Drain(const Caller& caller, std::string_view gpu, std::string_view reason);
  // `gpu` may be "all".
  void ClearFault(const Caller& caller, std::string_view gpu, bool explain);

 private:
  const Gpu& GpuNamed(std::string_view name) const;
  void ReplyAfterSaving(const Caller& caller, std::vector<std::string> sentences, bool explain);

  Supervisor& supervisor_;
  ControlServer& server_;
  std::function<void()> on_change_;
};

// What `gputally check` prints and /-/check serves: one line, safe for a terminal.
std::string CheckLine(const Verdict& verdict);

}  // namespace gputally
