#pragma once

#include <string>
#include <vector>

#include "tester/test_runner.h"

namespace gputally {

// What `gputally test` prints. The text has the power and the heat only of a long test.
std::string TestText(const std::vector<TestedGpu>& gpus, bool was_long);
std::string TestJson(const std::vector<TestedGpu>& gpus, bool was_recorded);

}  // namespace gputally
