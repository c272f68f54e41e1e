#pragma once

#include <optional>
#include <string>

#include "model/devices/gpu.h"

namespace gputally {

// The problems that a GPU's own readings show.

// Call after each report in which the GPU answered. A fault ends only when a reading shows that it
// is gone; a read that fails cures nothing.
void NoteSymptoms(Gpu& gpu, const Graces& graces, Moment now);

// Whether the latest readings show this problem.
bool ShowsSymptom(const Gpu& gpu, Reason reason);

// Ends the faults that a reset cures, which a driver reload and a reboot do too. An Xid that was
// seen at `kept_after` or later stays.
void CureAsByReset(Gpu& gpu, const std::string& why, WallTime now,
                   std::optional<Time> kept_after = {});

}  // namespace gputally
