#pragma once

#include <optional>
#include <string>

#include "model/inventory/reading.h"
#include "sources/nvml/board.h"

namespace gputally::nvml {

// Turns the rates between two GPM samples (Hopper and later) into increments, for a board or for
// one MIG instance.
class GpmReader {
 public:
  struct Wanted {
    bool activity = false;
    bool pcie = false;
  };

  GpmReader(Board& board, int instance) : board_(board), instance_(instance) {}
  GpmReader(const GpmReader&) = delete;
  GpmReader& operator=(const GpmReader&) = delete;
  ~GpmReader();

  // Adds the increments since the previous call. The first call takes a tenth of a second. They are
  // 0 until `least_span` has passed, and then catch up.
  void Read(Wanted wanted, Readings& readings, Duration least_span = {});
  // Whether the latest increments showed so much work that the GPU is far from stalled.
  bool working() const { return working_; }
  // Whether they showed next to no kernel.
  bool idle() const { return idle_; }
  // As GpuReport::gpm_failure.
  const std::optional<std::string>& failure() const { return failure_; }

 private:
  bool TakeSample();
  void NoteResult(bool worked);
  Readings Compare(Wanted wanted, double seconds);

  Board& board_;
  int instance_;
  GpmSample earlier_ = nullptr;
  GpmSample later_ = nullptr;
  std::optional<Time> sample_time_;
  Readings last_;
  std::optional<std::string> failure_;
  bool working_ = false;
  bool idle_ = false;
};

bool SupportsGpm(Board& board);

}  // namespace gputally::nvml
