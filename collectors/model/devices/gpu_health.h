#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/devices/event.h"
#include "model/devices/health_record.h"

namespace gputally {

// How long something may be wrong before it is a fault. Until then it may be planned, or may pass.
struct Graces {
  Duration brief{0};     // For a GPU that has stopped answering, or whose calls fail.
  Duration silence{0};   // For a new driver child to hear from every GPU.
  Duration outage{0};    // For the driver to come back.
  Duration links{0};     // For an NVLink to come back.
  Duration start_up{0};  // For the fabric and its links to come up, and for throttling to end.
  Duration stall{0};     // For a GPU that is busy but does nothing, which is never a fault.

  static Graces For(Duration interval, Duration timeout, Duration slow_pace) {
    return {.brief = std::max<Duration>(2 * interval, std::chrono::seconds(1)),
            .silence = interval + timeout,
            .outage = 2 * std::max(slow_pace, interval + timeout),
            .links = 2 * slow_pace,
            .start_up = 10 * slow_pace,
            .stall = 6 * interval};
  }
};

// What is wrong with one GPU. A problem is only suspected until it has outlasted its grace. Then it
// is a fault, which stands until something ends it. Not thread-safe.
class GpuHealth {
 public:
  struct Problem {
    Fault fault;
    bool stands = false;
    Time first_seen;
    std::optional<Time> last_seen;  // Nothing if that was before gputally started.
  };

  struct Change {
    EventKind kind;
    Fault fault;
    std::string why;  // Of a fault's end.
  };

  // Call each time that the problem is seen.
  void Note(Fault fault, Duration grace, Time seen);
  // For a fault that stood before gputally started.
  void Recall(const Fault& fault);
  // Returns the faults that it ended. A suspicion ends without a Change.
  std::vector<Fault> EndIf(const std::function<bool(const Problem&)>& ends, const std::string& why,
                           EventKind kind = EventKind::kCured);
  void End(Reason reason, const std::string& why);
  void DropSuspicions();

  // In the order of their reasons.
  const std::vector<Problem>& problems() const { return problems_; }
  std::vector<Fault> Faults() const;
  bool Stands(Reason reason) const;

  std::vector<Change> TakeChanges() { return std::exchange(changes_, {}); }

 private:
  Problem* FindOrAdd(const Fault& fault, Time seen);

  std::vector<Problem> problems_;
  std::vector<Change> changes_;
};

// Such as "xid 48" or "drained".
std::string TitleOf(const Fault& fault);
// Whole sentences.
std::string Explain(const Fault& fault);

}  // namespace gputally
