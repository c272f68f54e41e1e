#pragma once

#include <string>

#include "model/inventory/gpu.h"

namespace gputally {

// What an operator should do about this fault of that GPU, with the commands to type. Where another
// of its faults needs a reboot, this one does not ask for a reset.
std::string RemedyFor(const Gpu& gpu, const Fault& fault);

}  // namespace gputally
