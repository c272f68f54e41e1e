#pragma once

#include <vector>

#include "config/settings.h"
#include "sources/nvml/options.h"
#include "supervisor/source_runner.h"

namespace gputally {

// The sources that these settings switch on, apart from the two that load NVIDIA's libraries and so
// need a process of their own.
std::vector<SourceRow> SourcesFor(const Settings& settings, const nvml::Options& pace);

}  // namespace gputally
