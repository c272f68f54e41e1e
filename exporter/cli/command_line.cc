#include <utility>

#include "cli/commands.h"
#include "cli/options.h"

namespace gputally {

int RunCommandLine(std::vector<std::string> arguments) {
  CommandSet set;
  AddCommandsForJobs(set);
  AddCommandsForHealth(set);
  AddCommandsForRecord(set);
  AddCommandsForService(set);
  return set.Run(std::move(arguments));
}

}  // namespace gputally
