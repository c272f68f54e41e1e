#pragma once

#include <functional>
#include <string>
#include <vector>

#include "loop/event_loop.h"
#include "model/boards/board.h"
#include "model/boards/test_judge.h"
#include "model/inventory/devices.h"

namespace gputally {

struct TestedGpu {
  int number = 0;  // The daemon's, if there is one.
  GpuIdentity identity;
  bool is_held = false;  // Somebody has it, so it was not meant to be tested.
  TestRun run;
  TestResult result;
};

struct TestPlan {
  Duration length{0};  // 0 for the quick test.
  std::string plant = "none";
  Duration patience{0};
  BoardSet boards;  // The daemon's, of the GPUs that it has now.
  std::function<void(const std::string&)> progress;
  bool is_interrupted = false;  // May be set while the loop runs.
};

// Tests the GPUs at once, and judges them. Those that seem weak or broken are tested again.
// `devices` must be kept current while the loop runs.
void RunTests(EventLoop& loop, const Devices& devices, const TestPlan& plan,
              const std::vector<TestedGpu*>& gpus);

}  // namespace gputally
