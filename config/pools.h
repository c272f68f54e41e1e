#pragma once

#include <vector>

#include "config/field.h"
#include "config/settings.h"

namespace gputally {

// Leaves each GPU as NVML spells it: "GPU-" and lower-case hex, or an index with no leading zero.
// A UUID of another form is kept as it is written.
Field PoolsField(std::vector<Settings::Pool>& member);

}  // namespace gputally
