#pragma once

#include <string>
#include <string_view>

#include "model/inventory/gpu.h"

namespace gputally {

// Puts the value wherever the remedy has that blank, such as "<gpu>". With no value, the blank
// stays.
void FillIn(std::string& remedy, std::string_view blank, std::string_view value);

// What an operator should do about this fault of that GPU, with the commands to type. Where another
// of its faults needs a reboot, this one does not ask for a reset.
std::string RemedyFor(const Gpu& gpu, const Fault& fault);

}  // namespace gputally
