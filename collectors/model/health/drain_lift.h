#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/health/event.h"
#include "model/health/verdict.h"
#include "model/time.h"

namespace gputally {

// Decides when a scheduler may lift the drain that it set because gputally said "unfit". A later
// "fit" is not enough: the state directory may since have been emptied, or replaced by an older
// copy. So the scheduler keeps the line for which it drained the node, and hands it back:
//
//   unfit: GPU 3: xid 48; GPU 5: drained (fan noise); ref 1767045123456-3f2a9c1e
//
// The ref holds the time of the record's newest fault, in Unix milliseconds, and the start of the
// boot id. A fault stays in the line until one of these has happened since:
//
// - an operator has cleared that fault, or all faults;
// - the node has rebooted, unless the fault is an operator's drain;
// - the record shows its cure, and also has the ref's fault, or has seen this one begin again. An
//   older copy has neither, and what it calls cured is an earlier fault of the same name.

struct SchedulerDrain {
  std::string line;  // Empty if the node is not drained.
  WallTime time;     // By the scheduler's clock. Used only if the line has no ref.
};

struct DrainEvidence {
  Verdict verdict;
  // Of any age, oldest first, and read after the verdict. Xids and SXids may be left out.
  std::vector<Event> events;
  std::string boot_id;
  WallTime boot_time;  // Used only if there are no boot ids to compare.
  WallTime now;
};

// Fit: lift the drain. Cannot tell: change nothing. Unfit: drain the node, and keep this verdict's
// line, which is at most 230 characters of ASCII with no quote, backslash or bar.
Verdict ReviewDrain(const SchedulerDrain& drain, const DrainEvidence& evidence);

}  // namespace gputally
