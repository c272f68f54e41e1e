#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/health/event.h"
#include "model/health/health_record.h"

namespace gputally {

// Something wrong with a GPU. It is only suspected until it has outlasted its grace. Then it is an
// active fault, until something ends it.
struct Problem {
  Fault fault;
  bool active = false;
  Time first_seen;
  std::optional<Time> last_seen;  // Nothing if that was before gputally started.
  WallTime last_date;             // Of the latest sighting.
};

// The problems of one GPU, in the order of their reasons. Not thread-safe.
class ProblemList {
 public:
  // A fault has begun or ended.
  struct Change {
    EventKind kind;
    Fault fault;
    std::string why;  // Of a fault's end; or a remark on its start.
  };

  // Call each time that the problem is seen.
  void Note(Fault fault, Duration grace, Time seen, const std::string& remark = "");
  // For a fault that was active before gputally started.
  void Recall(const Fault& fault);
  // Returns the faults that it ended. A suspicion ends without a Change.
  std::vector<Fault> EndIf(const std::function<bool(const Problem&)>& ends, const std::string& why,
                           EventKind kind = EventKind::kCured);
  void End(Reason reason, const std::string& why);
  void DropSuspicions();

  const std::vector<Problem>& all() const { return problems_; }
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
