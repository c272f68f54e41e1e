#pragma once

#include <functional>

#include "config/settings.h"
#include "model/health/drain_lift.h"

namespace gputally {

// `gputally check --previous`: prints what ReviewDrain makes of the daemon's verdict and events,
// and returns the exit status. It never throws.
int CheckDrain(const std::function<Settings()>& load, const SchedulerDrain& drain);

}  // namespace gputally
