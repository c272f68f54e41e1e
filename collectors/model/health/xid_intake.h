#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "model/boards/board_log.h"
#include "model/health/kernel_event.h"
#include "model/inventory/inventory.h"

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

  void FromNvml(Gpu& gpu, int xid, Moment now, std::vector<Event>& events);

  // The log's events wait for TakeIn, since the GPU that one names may not be known yet.
  void FromLog(const std::vector<KernelEvent>& records);
  // Returns whether the driver was loaded anew.
  bool TakeIn(Inventory& inventory, BoardLog& boards, Moment now, std::vector<Event>& events);
  // Records up to here were taken in by an earlier run in this boot.
  void ResumeAfter(LogPosition position);

  bool Ignores(int xid) const { return std::ranges::count(options_.ignored, xid) > 0; }
  const std::optional<LogPosition>& position() const { return position_; }
  const std::vector<int>& ignored() const { return options_.ignored; }
  // A serious Xid from long before the record began, after which the GPU may or may not have been
  // reset. Empty if there is none, or if an operator has accepted it.
  const std::string& old_error() const { return old_error_; }
  void AcceptOldError() { old_error_.clear(); }
  const SwitchErrors& switch_errors() const { return switch_errors_; }

 private:
  struct Sighting {
    int xid = 0;
    XidMatcher::Origin origin = XidMatcher::Origin::kNvml;
    std::optional<bool> fatal;
    Moment when;
    const KernelEvent* backlog = nullptr;  // The record, if it is older than this run.
  };
  struct Waiting {
    KernelEvent record;  // The latest, if there are several.
    int64_t count = 0;
  };
  // All that a record says, but for its position.
  using Content = std::tuple<KernelEvent::Kind, bool, std::string, int, std::optional<bool>>;

  XidCause CauseOf(int xid, std::optional<bool> fatal) const;
  void Count(Gpu& gpu, const Sighting& sighting, Time now, std::vector<Event>& events);
  void CountSwitchError(Inventory& inventory, const Sighting& sighting, const std::string& address,
                        std::vector<Event>& events, Time now);
  void NoteFault(Gpu& gpu, const Fault& fault, const Sighting& sighting, Time now);
  bool WasTakenIn(const KernelEvent& record) const;
  // Returns false if the record must wait for the roll call.
  bool Take(const Waiting& waiting, Inventory& inventory, BoardLog& boards, Moment now,
            std::vector<Event>& events);

  XidOptions options_;
  std::deque<Waiting> waiting_;
  // What came after `waiting_` was full. Records that say the same take one place, so none is lost.
  std::map<Content, Waiting> overflow_;
  std::string old_error_;
  uint64_t old_error_sequence_ = 0;
  std::optional<LogPosition> position_;
  bool has_read_ = false;
  bool resumed_ = false;  // The backlog goes on from where an earlier run stopped.
  SwitchErrors switch_errors_;
};

}  // namespace gputally
