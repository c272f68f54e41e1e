#pragma once

#include "model/devices/gpu.h"

namespace gputally {

KnownGpu Remembered(const Gpu& gpu);

// Merges in what an earlier run knew of it.
void Recall(Gpu& gpu, const KnownGpu& known, WallTime now);

}  // namespace gputally
