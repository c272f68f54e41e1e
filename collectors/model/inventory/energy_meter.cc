#include "model/inventory/energy_meter.h"

#include <algorithm>
#include <utility>

namespace gputally {
namespace {

constexpr double kMaxWatts = 5000;
// The driver updates its counter in steps, and a read is dated a little after it was made.
constexpr double kSlackSeconds = 2;

}  // namespace

EnergyMeter::EnergyMeter(double remembered_counter)
    : accepted_(Mark{.joules = remembered_counter}), away_(true) {}

EnergyMeter::Step EnergyMeter::Advance(const EnergyReading& reading, Time now) {
  Step step{.joules = reading.estimate};
  missed_ |= reading.after_failure;
  if (reading.counter) {
    TakeCounter({*reading.counter, reading.read_at.value_or(now)}, step);
  } else {
    const double repaid = std::min(excess_, step.joules);
    excess_ -= repaid;
    step.joules -= repaid;
    ahead_ += step.joules;
  }
  total_ += step.joules;
  return step;
}

void EnergyMeter::NoteAbsence() {
  away_ = true;
  // A GPU that keeps dropping out may give the same false value each time that it comes back.
  doubt_.reset();
}

std::optional<double> EnergyMeter::counter() const {
  return accepted_ ? std::optional(accepted_->joules) : std::nullopt;
}

bool EnergyMeter::Mark::LeadsTo(const Mark& later) const {
  const double rise = later.joules - joules;
  return rise >= 0 && (!time || rise <= kMaxWatts * (Seconds(*later.time - *time) + kSlackSeconds));
}

void EnergyMeter::TakeCounter(const Mark& mark, Step& step) {
  const std::optional<Doubt> doubt = std::exchange(doubt_, std::nullopt);
  const bool fell_before = doubt && IsFall(doubt->mark);
  if (!accepted_ || accepted_->LeadsTo(mark)) {
    step.invalid = fell_before ? 1 : 0;
  } else if (ShowsOvershoot(mark)) {
    step.invalid = fell_before ? 2 : 1;
    ahead_ += accepted_->joules - mark.joules;
    accepted_->joules = mark.joules;
  } else if (doubt && doubt->mark.LeadsTo(mark)) {
    step.reset = fell_before;
    step.reset_while_away = fell_before && away_;
    accepted_ = doubt->mark;
    ahead_ = total_ - doubt->total;
    missed_ = false;
  } else {
    // A fall may yet prove true. An impossible rise is never counted, even if it stays.
    step.invalid = (fell_before ? 1 : 0) + (IsFall(mark) ? 0 : 1);
    doubt_ = {mark, total_ + step.joules};
    ahead_ += step.joules;
    missed_ = true;
    return;
  }
  Accept(mark, step);
}

// Whether the accepted value was too high, though not impossibly so: the counter is back on its
// earlier course, at a value that it could not have reached from a reset.
bool EnergyMeter::ShowsOvershoot(const Mark& mark) const {
  const Mark reset{.joules = 0, .time = accepted_->time};
  return IsFall(mark) && accepted_before_ && mark.joules >= *accepted_before_ &&
         !reset.LeadsTo(mark);
}

void EnergyMeter::Accept(const Mark& mark, Step& step) {
  const bool has_base = accepted_ && accepted_->time;
  const double uncounted = has_base ? mark.joules - accepted_->joules - ahead_ : 0;
  if (has_base && !missed_) {
    step.joules = std::max(0.0, uncounted);
    ahead_ = std::max(0.0, -uncounted);
  } else {
    // Owners may have come and gone unmeasured, so the present ones get just their own estimate.
    step.undated = std::max(0.0, uncounted - step.joules);
    step.joules += step.undated;
    ahead_ = 0;
  }
  excess_ = ahead_;
  accepted_before_ = has_base ? counter() : std::nullopt;
  accepted_ = mark;
  missed_ = false;
  away_ = false;
}

}  // namespace gputally
