#pragma once

#include <optional>

#include "model/devices/report.h"
#include "sources/nvml/board.h"

namespace gputally::nvml {

// Reads one GPU's power often, and its costly energy counter only as often as the two disagree.
class EnergyReader {
 public:
  explicit EnergyReader(Board& board) : board_(board) {}

  // Call at least once a second. Returns the joules used since the previous call.
  double PollPower();
  // Lets the next PollPower cover the time since then, however long ago.
  void ResumeAt(Time time) {
    power_time_ = time;
    resuming_ = true;
  }

  std::optional<double> watts() const { return watts_; }

  // `exact` asks for the counter even if power has been accounting for it. Nothing if the board
  // tells neither.
  std::optional<EnergyReading> Read(bool exact);

 private:
  std::optional<double> ReadCounter(double expected_rise);

  Board& board_;
  std::optional<double> watts_;
  Time power_time_;
  double since_report_ = 0;
  double since_counter_ = 0;
  std::optional<double> counter_;
  bool power_agrees_ = false;
  bool resuming_ = false;
  bool failed_ = false;   // The last read of the counter.
  bool refused_ = false;  // It failed because the board has no counter, or hides it.
};

}  // namespace gputally::nvml
