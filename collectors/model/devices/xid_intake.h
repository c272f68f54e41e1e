#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "model/devices/kernel_event.h"
#include "model/devices/roster.h"

namespace gputally {

struct XidOptions {
  std::vector<int> ignored;  // Counted, but never a fault.
  std::vector<int> faults;   // Always a fault.
};

// Counts the Xids that NVML and the kernel log report, and makes faults of the serious ones. It
// adds an event for each. Not thread-safe.
class XidIntake {
 public:
  struct SwitchErrors {
    double fatal = 0;
    double other = 0;
  };

  explicit XidIntake(XidOptions options) : options_(std::move(options)) {}

  void FromNvml(Gpu& gpu, int xid, Moment now, std::vector<Event>& events) const;
  // Call after each report. A doubtful Xid is fatal if the driver then asks for a recovery action.
  void JudgeDoubtful(Gpu& gpu, Moment now) const;

  // The log's events wait for TakeIn, since the GPU that one names may not be known yet.
  void FromLog(const std::vector<KernelEvent>& records);
  // Returns whether the driver was loaded anew.
  bool TakeIn(Roster& roster, Moment now, std::vector<Event>& events);
  // Records up to here were taken in by an earlier run in this boot.
  void ResumeAfter(LogPosition position);

  bool Ignores(int xid) const { return std::ranges::count(options_.ignored, xid) > 0; }
  const std::optional<LogPosition>& position() const { return position_; }
  const SwitchErrors& switch_errors() const { return switch_errors_; }

 private:
  struct Sighting {
    int xid = 0;
    XidMatcher::Origin origin = XidMatcher::Origin::kNvml;
    std::optional<bool> fatal;
    Moment when;
    bool may_be_fault = true;
  };

  XidCause CauseOf(int xid, std::optional<bool> fatal) const;
  void Count(Gpu& gpu, const Sighting& sighting, Time now, std::vector<Event>& events) const;
  void CountSwitchError(Roster& roster, const KernelEvent& record, Moment when, Time now,
                        std::vector<Event>& events);
  bool MayStillStand(const Gpu& gpu, const KernelEvent& record, Moment when, Time now) const;

  XidOptions options_;
  std::deque<KernelEvent> waiting_;
  std::optional<LogPosition> position_;
  bool has_read_ = false;
  bool resumed_ = false;  // The backlog goes on from where an earlier run stopped.
  SwitchErrors switch_errors_;
};

}  // namespace gputally
