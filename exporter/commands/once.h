#pragma once

#include "config/settings.h"
#include "model/node.h"

namespace gputally {

// Reads the node once, with no daemon. `remembered` has the faults that no reading shows.
Node CollectOnce(Settings settings, const HealthRecord& remembered = {});

}  // namespace gputally
