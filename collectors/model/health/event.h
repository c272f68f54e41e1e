#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/accounting/owner.h"
#include "model/time.h"
#include "model/vocabulary.h"

namespace gputally {

enum class EventKind {
  kXid,
  kSxid,
  kFault,
  kCured,
  kCleared,
  kReplaced,
  kForgotten,
  kNewMachine,
  kWeak,
  kWeakEnded,
  kTest,
  kCount
};

inline constexpr Term<EventKind> kEventKinds[] = {
    {EventKind::kXid, "xid", "The driver reported an Xid, harmless or not."},
    {EventKind::kSxid, "sxid", "An NVSwitch reported an error, harmless or not."},
    {EventKind::kFault, "fault", "A GPU became unfit, or was drained."},
    {EventKind::kCured, "cured",
     "A fault ended by itself, or with a reset, a driver reload or a reboot."},
    {EventKind::kCleared, "cleared", "An operator ended a fault with clear-fault."},
    {EventKind::kReplaced, "replaced", "A new board took the place of a missing one."},
    {EventKind::kForgotten, "forgotten", "An operator had a missing GPU forgotten."},
    {EventKind::kNewMachine, "new_machine",
     "None of the remembered GPUs is there, and others are."},
    {EventKind::kWeak, "weak", "A GPU was found to work worse than it should."},
    {EventKind::kWeakEnded, "weak_ended", "That has ended, or an operator has accepted it."},
    {EventKind::kTest, "test", "A GPU was tested. A pass that follows a pass is left out."},
};
static_assert(IsComplete(kEventKinds));

constexpr const Term<EventKind>& TermOf(EventKind kind) {
  return kEventKinds[static_cast<size_t>(kind)];
}

// Something that happened to a GPU or to the node. Names are text, so that one which a later
// release has stored can still be shown.
struct Event {
  WallTime time;
  std::string kind;
  std::optional<int> gpu;  // Its number; nothing for an event of the whole node.
  std::string uuid;
  std::string pci_address;  // As sysfs writes it.
  std::string reason;       // The fault's or the weakness's, if it is about one.
  int code = 0;             // The Xid or SXid; else 0.
  std::string text;
  std::vector<Owner> owners;  // Those who were on the GPU at the time.

  bool operator==(const Event&) const = default;
};

struct EventQuery {
  WallTime since;
  // A number in decimal, a UUID or a PCI address as sysfs writes it; empty for any GPU. Events of
  // the whole node always match.
  std::string gpu;
  size_t limit = 10'000;  // Of more, the newest are given.
  WallTime until = WallTime::max();

  bool Matches(const Event& event) const {
    return event.time >= since && event.time <= until &&
           (gpu.empty() || !event.gpu || gpu == std::to_string(*event.gpu) || gpu == event.uuid ||
            gpu == event.pci_address);
  }
};

}  // namespace gputally
