#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/boards/measure.h"
#include "model/time.h"

namespace gputally {

// What `gputally test` found on one GPU.
struct TestResult {
  // From the best to the worst.
  enum class Outcome {
    kPassed,
    kUntested,  // In whole or in part.
    kWeak,
    kBroken,  // It hung or broke down, or was under half its speed, and did so twice.
    kWrong,   // It gave a wrong answer.
  };

  Outcome outcome = Outcome::kUntested;
  WallTime time;
  double seconds = 0;
  std::vector<std::string> findings;  // Why it did not pass, the worst first.
  Measures measures;

  // "passed", "could_not_test", "weak" or "failed".
  std::string_view Word() const {
    constexpr std::string_view kWords[] = {"passed", "could_not_test", "weak", "failed", "failed"};
    return kWords[static_cast<size_t>(outcome)];
  }
  std::string Worst() const { return findings.empty() ? "" : findings.front(); }

  bool operator==(const TestResult&) const = default;
};

}  // namespace gputally
