#pragma once

#include "config/settings.h"

namespace gputally {

// Runs the daemon until SIGTERM or SIGINT. Throws if it cannot start.
void Serve(const Settings& settings);

}  // namespace gputally
