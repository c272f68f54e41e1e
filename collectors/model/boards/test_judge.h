#pragma once

// From what a test has measured to its result. No table of models is needed: speeds are held
// against the device's own properties, its twins and its past.

#include <optional>
#include <string>
#include <vector>

#include "model/boards/test_result.h"

namespace gputally {

// One run of the test on one GPU.
struct TestRun {
  struct SlowestSm {
    std::string unit;
    int sm = 0;
    double share = 1;  // Of the median SM's speed.
  };

  Measures measures;  // The best of each.
  Measures peaks;     // What the device's own properties allow.
  std::optional<SlowestSm> slowest_sm;
  double covered_bytes = 0;
  double total_bytes = 0;
  double seconds = 0;

  std::vector<std::string> wrong;
  std::vector<std::string> weak;     // Found by other means than the above.
  std::vector<std::string> skipped;  // Why it, or a part of it, was not tested.
  std::string breakdown;             // How it hung or gave up; empty if it did not.

  // From the driver's readings meanwhile.
  bool was_shared = false;  // Somebody else came, so its speeds say nothing.
  bool was_capped = false;  // By its power limit, or by clocks that were set.
  std::optional<double> mean_watts;
  std::optional<double> most_celsius;
};

// A copy between two GPUs, which are named by their numbers.
struct PeerCopy {
  int from = 0;
  int to = 0;
  bool over_nvlink = false;
  double speed = 0;
  std::string wrong;
  std::string breakdown;
};

// A result of kWeak or kBroken must be seen again before it counts.
TestResult JudgeRun(const TestRun& run, const Expectations& expected);

// The result of a GPU that was tested again. A wrong answer counts at once.
TestResult Confirmed(const TestResult& first, TestResult second,
                     const std::string& first_breakdown);

// Adds to the run of that GPU what the copies say of it. A bad copy is held against whichever of
// its two GPUs has more of them, or against both.
void AddPeerCopies(const std::vector<PeerCopy>& copies, int gpu, TestRun& run);

}  // namespace gputally
