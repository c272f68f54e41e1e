#pragma once

#include <optional>
#include <string_view>

#include "model/time.h"

// systemd's notification protocol, which is one datagram. libsystemd would bring six more libraries
// and 1 MiB of memory for it.
namespace gputally {

// Sends a state such as "READY=1". Does nothing outside systemd, and never blocks.
void NotifyServiceManager(std::string_view state);

// How long systemd waits for "WATCHDOG=1"; nothing if it does not watch this process.
std::optional<Duration> WatchdogPeriod();

}  // namespace gputally
