#pragma once

#include <optional>

#include "model/inventory/report.h"
#include "model/time.h"

namespace gputally {

// Follows the board's energy counter, which is costly to read, and fills in from power between its
// readings and wherever it fails. Each reading of the counter corrects the estimates before it.
//
// A fall, or a rise that no board could cause, is doubted, and power stands in. If the next read
// goes on from the doubted value, so does the meter. Not thread-safe.
class EnergyMeter {
 public:
  struct Step {
    double joules = 0;
    // The part of `joules` that was used at some time while the counter could not be read, and
    // that power does not explain. Those who are on the GPU now must not pay for it.
    double undated = 0;
    bool reset = false;  // This read confirms that the counter has started again.
    // And the fall was first seen when the GPU came back. No GPU is reset while we hold it open,
    // so only this shows that the GPU itself was reset.
    bool reset_while_away = false;
    int invalid = 0;  // Values of the counter that proved false.
  };

  EnergyMeter() = default;
  // Starts from the counter() of an earlier run, only to see a reset that was made in between. No
  // joules are counted from it.
  explicit EnergyMeter(double remembered_counter);

  Step Advance(const EnergyReading& reading, Time now);

  // The GPU is, or has just been, out of our sight, and may have been reset.
  void NoteAbsence();

  // Whether the counter fell while the GPU was away, and the next read is to confirm that.
  bool MayHaveBeenReset() const { return away_ && doubt_ && IsFall(doubt_->mark); }

  double total() const { return total_; }

  // The last accepted value of the hardware's counter, in joules.
  std::optional<double> counter() const;

 private:
  struct Mark {
    // Whether the counter can have risen from here to there.
    bool LeadsTo(const Mark& later) const;

    double joules = 0;
    std::optional<Time> time;  // Nothing for a remembered value.
  };
  struct Doubt {
    Mark mark;
    double total = 0;  // Ours, when it was read.
  };

  void TakeCounter(const Mark& mark, Step& step);
  bool ShowsOvershoot(const Mark& mark) const;
  bool IsFall(const Mark& mark) const { return mark.joules < accepted_->joules; }
  void Accept(const Mark& mark, Step& step);

  double total_ = 0;
  double ahead_ = 0;   // Counted already, but not yet shown by the counter.
  double excess_ = 0;  // What the counter last showed to be overcounted. Later estimates repay it.
  std::optional<Mark> accepted_;
  std::optional<double> accepted_before_;
  std::optional<Doubt> doubt_;
  bool missed_ = false;  // A read has failed or was doubted since the accepted one.
  bool away_ = false;    // The GPU has been away since the accepted one.
};

}  // namespace gputally
