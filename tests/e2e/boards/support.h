#pragma once

#include <sys/stat.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/file.h"
#include "e2e/harness/clients.h"
#include "e2e/harness/daemon.h"
#include "e2e/verdict/support.h"

namespace gputally {

inline constexpr char kWeak[] = "gputally_gpu_weak_reason";
inline constexpr char kTestResult[] = "gputally_gpu_test_result";

// A call of `gputally test` on the node, whose CUDA has those faults; see tests/fake_cuda.
inline Command TestCall(const FakeNode& node, const std::string& faults = "",
                        std::vector<std::string> args = {}, const DaemonOptions& options = {}) {
  const std::string directory = node.files() / "cuda";
  if (!ReadFile(directory + "/libcuda.so.1", kGiB))
    node.files().Write("cuda/libcuda.so.1", ReadFile(FAKE_CUDA, kGiB).value());
  args.insert(args.begin(), "test");
  Command command = GputallyOn(node, args, options);
  command.env.insert(
      command.env.end(),
      {"LD_LIBRARY_PATH=" + directory, "FAKE_CUDA_DIR=" + directory, "FAKE_CUDA_FAULTS=" + faults});
  return command;
}

// The fake does each kernel's work on the CPU.
inline Outcome RunTest(const Command& command) {
  return RunCommand(command, std::chrono::minutes(3));
}

// A fault of one GPU alone.
inline std::string On(const FakeGpu& gpu, const std::string& fault) {
  return gpu.uuid() + ':' + fault + ' ';
}

inline testing::Matcher<const Outcome&> Ends(int status, const std::string& printed) {
  return testing::AllOf(testing::Field(&Outcome::status, status),
                        testing::Field(&Outcome::out, testing::HasSubstr(printed)));
}

}  // namespace gputally
