#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "loop/child_process.h"
#include "loop/event_loop.h"
#include "model/inventory/cuda.h"

namespace gputally {

// One run of gputally-cuda-probe, under a deadline.
class Probe {
 public:
  struct Result {
    std::optional<CudaReport> report;
    std::string failure;  // Why there is no report, or the error in it.
  };

  // An empty `path` means beside this binary. `on_done` is called once, from the loop; the probe
  // may then still be running, if it is stuck in the driver.
  Probe(
      EventLoop& loop, const std::string& path, std::vector<std::string> environment,
      Duration deadline, std::function<void(const Result&)> on_done,
      std::function<void()> on_exit = [] {});

  // Stops it without a result.
  void Cancel();
  bool running() const { return child_.has_value(); }

 private:
  void OnExit(const std::string& failure);
  void Finish(const Result& result);

  std::string path_;
  std::function<void(const Result&)> on_done_;
  std::function<void()> on_exit_;
  std::string output_;
  std::string timeout_failure_;
  std::optional<ChildProcess> child_;
  EventLoop::Timer deadline_;
};

}  // namespace gputally
