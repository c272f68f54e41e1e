#pragma once

#include <vector>
#include "config/settings.h"
#include "supervisor/source_runner.h"

namespace gputally {

// The sources that these settings switch on, apart from the two that load NVIDIA's libraries and so
// need a process of their own. `slow_pace` is for what is dear to read and seldom changes.
std::vector<SourceRow> SourcesFor(const Settings& settings, Duration slow_pace);

}  // namespace gputally
