#pragma once

#include <future>

#include "sources/nvml/options.h"

namespace gputally::nvml {

// Loads NVML and reads every GPU, each on a thread of its own, for as long as the process lives.
// The last thing that `sink` hears is a DriverReport whose status is not kOk; it must then end the
// process, because a thread inside the driver cannot be stopped. When `last_call`
// becomes ready, every GPU reports at once.
[[noreturn]] void RunSession(const Options& options, const Sink& sink,
                             const std::shared_future<void>& last_call);

}  // namespace gputally::nvml
