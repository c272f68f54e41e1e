#pragma once

#include <optional>

#include "model/boards/test_judge.h"
#include "model/inventory/gpu.h"

namespace gputally {

// Follows the driver's readings of one GPU while it is tested.
class TestWatch {
 public:
  // `own_processes` is more than 1 if an earlier try is stuck in the driver.
  TestWatch(const Gpu& gpu, size_t own_processes);

  // Call for each change of the node.
  void See(const Gpu& gpu, bool others_are_whole);
  bool somebody_came() const { return somebody_came_; }

  void AddTo(TestRun& run) const;

 private:
  size_t own_processes_;
  Time last_report_;
  Readings first_;
  Readings last_;
  Measures measures_;
  bool somebody_came_ = false;
  bool was_capped_ = false;
  int reports_ = 0;
  int hot_reports_ = 0;
  std::optional<double> watts_;  // Summed over the reports.
  std::optional<double> celsius_;
};

// Those that are not a desktop or the like.
size_t CountWorkers(const Gpu& gpu);

}  // namespace gputally
