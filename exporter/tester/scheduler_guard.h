#pragma once

#include <string>

#include "config/settings.h"

namespace gputally {

// Slurm and the kubelet know nothing of leases, and a job that they start would find the memory
// taken. Gives why one might start now; empty if none can, or if this process is inside a Slurm
// job, and so tests only that job's GPUs. May ask Slurm's controller.
std::string WhyAJobMayCome(const Settings& settings);

}  // namespace gputally
