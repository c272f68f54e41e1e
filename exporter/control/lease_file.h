#pragma once

#include <string>
#include <vector>

#include "model/scheduler/leases.h"

namespace gputally {

struct LeaseRecords {
  std::vector<Lease> leases;
  std::vector<ProcessId> waiting;  // In order of arrival.
};

// What the file holds; nothing if there is no file, or if it dates from before the last boot. A
// file that cannot be understood is logged, and renamed so that it is not lost.
LeaseRecords LoadLeases(const std::string& path);

// Replaces the file in one step. Throws std::system_error.
void SaveLeases(const std::string& path, const LeaseRecords& records);

}  // namespace gputally
