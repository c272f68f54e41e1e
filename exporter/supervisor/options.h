#pragma once

#include "config/settings.h"
#include "model/node.h"
#include "sources/nvml/options.h"

// What the settings mean for the driver child and for the model.
namespace gputally {

nvml::Options DriverOptionsFor(const Settings& settings);
NodeOptions NodeOptionsFor(const Settings& settings);
// Only before any thread is started.
Calendar CalendarFor(const Settings& settings);

}  // namespace gputally
