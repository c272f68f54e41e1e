#pragma once

#include <vector>

#include "model/devices/report.h"
#include "sources/owners/resolver.h"

namespace gputally {

// Remembers the processes that left one GPU before their owner's name had come. The serving
// process holds back their usage, and needs the name from a later report. Not thread-safe.
class DepartedProcesses {
 public:
  // Takes note of such processes in a report's list, and appends earlier ones whose name has come.
  void AddLateNames(OwnerResolver& resolver, std::vector<GpuProcess>& processes, Time now);

 private:
  struct Departed {
    GpuProcess process;
    Time left;
  };

  std::vector<Departed> awaited_;
};

}  // namespace gputally
