#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/usage_error.h"
#include "config/settings.h"
#include "control/client.h"
#include "store/reader.h"

namespace gputally {

// The daemon's answer to the request. With no daemon, what `select` makes of the store, for a user
// who may read that.
inline nlohmann::ordered_json AskOrRead(
    const Settings& settings, const std::vector<std::string>& request,
    const std::function<nlohmann::ordered_json(sqlite::Connection&)>& select) {
  nlohmann::ordered_json answer;
  const auto read = [&] {
    return ReadStoredUsage(settings.state.directory,
                           [&](sqlite::Connection& database) { answer = select(database); });
  };
  if (settings.control.socket.empty() && read()) return answer;
  try {
    return nlohmann::ordered_json::parse(ControlClient(settings.control.socket).Ask(request));
  } catch (const DaemonGone& gone) {
    try {
      if (read()) return answer;
    } catch (const UsageError&) {
      throw;
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(std::string(gone.what()) + " Without it, " + error.what());
    }
    throw;
  }
}

}  // namespace gputally
