#pragma once

#include <optional>

#include "model/inventory/report.h"

namespace gputally {

// Sums one GPU's power into energy, and decides when the board's energy counter must be read to
// correct the sum. That call costs the driver milliseconds. Not thread-safe.
class PowerMeter {
 public:
  // Call at least once a second. Returns the joules used since the previous call.
  double Add(std::optional<double> watts, Time now);
  // Lets the next Add cover the time since `time`, however long ago that is.
  void ResumeAt(Time time) {
    power_time_ = time;
    resuming_ = true;
  }
  std::optional<double> watts() const { return watts_; }

  // The counter is due after `pace`, and at once when power has a gap, or when its last value was
  // missing, the first, or far from the sum: the serving process then needs a second value.
  bool IsCounterDue(Time now, Duration pace) const;
  void RequestCounter() { counter_due_ = true; }
  // Whether the value should be read again before it is reported, because it may be too high.
  bool IsSuspect(double counter) const;
  // `refused` means that the board has no counter, or hides it.
  void SetCounter(std::optional<double> counter, bool refused, Time now);

  // All since the previous call. Nothing if the board tells neither its power nor its energy.
  std::optional<EnergyReading> Take();

 private:
  std::optional<double> watts_;
  Time power_time_;
  bool resuming_ = false;
  EnergyReading reading_;
  std::optional<double> counter_;
  std::optional<Time> counter_time_;
  double since_counter_ = 0;  // Joules, from power.
  bool counter_due_ = true;
  bool refused_ = false;
};

}  // namespace gputally
