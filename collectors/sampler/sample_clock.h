#pragma once

#include <optional>
#include <vector>

#include "model/time.h"
#include "sampler/busy_meter.h"

namespace gputally {

// The clock by which the driver dates its samples. That is usually the wall clock, but it can be
// seconds off, or count from boot. Its setting is learnt from the newest sample of each read, which
// is at most one sample period old. Not thread-safe.
class SampleClock {
 public:
  struct Read {
    Time asked;
    Time answered;
    Duration wall;  // Since the Unix epoch, when it was answered.
  };

  void Observe(const std::vector<UtilizationSample>& samples, const Read& read);

  // Whether samples have shown the setting. Until then it is taken to be the wall clock's.
  bool known() const { return known_; }

  // What the driver's clock shows at `time`.
  Duration At(Time time) const;

 private:
  struct Newest {
    Duration timestamp;
    Duration period;
  };
  std::optional<Newest> NewestUnseen(const std::vector<UtilizationSample>& samples);

  Duration offset_{0};  // From our steady clock.
  bool known_ = false;
  bool is_wall_ = true;
  bool lagged_ = false;         // The previous read's newest sample was too old.
  std::vector<Duration> seen_;  // The previous read's timestamps, sorted.
};

}  // namespace gputally
