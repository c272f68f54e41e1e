#pragma once

#include "sources/nvml/board.h"

namespace gputally::nvml {

// How many of the functions that are called for every report last answered "unknown error" or
// "timed out". Rarer calls are left out, so that the count holds still between reports.
int CountFailingCalls(const Library& nvml, const Board::Verdict& verdict);

}  // namespace gputally::nvml
