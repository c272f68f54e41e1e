#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/devices/event.h"

namespace gputally {

// Events as a JSON array, on one line or indented, and back. The second throws std::exception.
std::string EventsJson(const std::vector<Event>& events, int indent = -1);
std::vector<Event> EventsFromJson(std::string_view text);

}  // namespace gputally
