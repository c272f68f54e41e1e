#include <malloc.h>

#include "cli/commands.h"
#include "supervisor/driver_child.h"

int main(int argc, char** argv) {
  // Threads here rarely allocate at the same time, and an arena for each would only hold memory.
  mallopt(M_ARENA_MAX, 1);
  if (argc == 1 && argv[0] == gputally::kDriverChildName) gputally::RunDriverChild();
  return gputally::RunCommandLine({argv + (argc > 0 ? 1 : 0), argv + argc});
}
