#pragma once

#include <string>

#include "e2e/harness/clients.h"
#include "e2e/harness/daemon.h"

namespace gputally {

// Tells the daemon of a test with that result, as `gputally test` would. Returns its reply.
inline std::string PlantTestResult(const Daemon& daemon, int gpu, const std::string& result) {
  Line line(daemon.socket());
  return line.Ask("test-result " + std::to_string(gpu) + R"( {"result":")" + result +
                  R"(","gave_wrong_answer":false,"timestamp_seconds":0,"seconds":2,)"
                  R"("findings":["planted"],"measures":{"memory_read":1.5e12,"fp32":2e13,)"
                  R"("tensor":1e14,"clock":1.2e9,"copy_to_gpu":5e10,"copy_from_gpu":5e10}})");
}

}  // namespace gputally
