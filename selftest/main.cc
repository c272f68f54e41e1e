// gputally-test runs known work on the GPUs in CUDA_VISIBLE_DEVICES, and reports what it measures.
// `gputally test` starts it, keeps the deadline, and does the judging.
//
// It reads one line: `gpu SECONDS FAULT_TO_PLANT` to test one GPU, or `peers COUNT` to copy between
// that many. It prints a line for each fact, in base units:
//
//   ready                   CUDA has started. From here on, silence is a hang.
//   peak NAME VALUE         What the device's own properties allow for a figure.
//   covered BYTES TOTAL     The memory under test.
//   stage TEXT              What runs now.
//   pair FROM TO NVLINK     The same for peers, by their positions. NVLINK is 0 or 1.
//   figure NAME VALUE       A speed. It may come several times.
//   slowest UNIT SM SHARE   The slowest SM, and its speed as a share of the median SM's.
//   wrong TEXT              A wrong answer.
//   skipped TEXT            Something was not tested.
//   wait                    It reads one more line, its turn to copy, and prints `next` after it.
//   breakdown ERROR         The GPU gave up under the work. This line and the next two end it.
//   error ERROR             CUDA failed in a way that says nothing of the GPU.
//   end

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "parts.h"

namespace gputally::selftest {
namespace {

using Clock = std::chrono::steady_clock;

// Between two rounds of all parts, which draw less power.
constexpr std::chrono::seconds kHeating{30};

void TellPeaks(const Gpu& gpu) {
  using enum cuda::Attribute;
  Tell("peak", "clock", 1e3 * gpu[kClockKilohertz]);
  // Two transfers a cycle. An integrated GPU shares them with the host.
  if (gpu[kIntegrated] == 0)
    Tell("peak", "memory_read", 2e3 * gpu[kMemoryClockKilohertz] * gpu[kMemoryBusBits] / 8);
}

void TestGpu(const cuda::Driver& driver, double seconds, const std::string& plant) {
  const Gpu gpu(driver, 0);
  SmPart sms(gpu);
  const HostCopyPart copies(gpu);
  const MemoryPart memory(gpu);
  Tell("ready");
  TellPeaks(gpu);
  const Clock::time_point end =
      Clock::now() + std::chrono::round<Clock::duration>(std::chrono::duration<double>(seconds));
  for (uint64_t round = 0;; ++round) {
    memory.Run(round, plant == "memory");
    sms.Run({.wrong_bit = plant == "sm", .slow_sm = plant == "slow-sm"});
    Tell("wait");
    if (std::string turn; !std::getline(std::cin, turn)) return;
    copies.Run(round, plant == "copy");
    Tell("next");
    if (Clock::now() >= end) return;
    sms.HeatUntil(std::min(end, Clock::now() + kHeating));
  }
}

void TestPeers(const cuda::Driver& driver, int count) {
  std::vector<Gpu> gpus;
  gpus.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) gpus.emplace_back(driver, ordinal);
  Tell("ready");
  CopyBetweenPeers(gpus);
}

int Main() {
  std::string line;
  if (isatty(STDIN_FILENO) == 0) std::getline(std::cin, line);
  std::string mode;
  double number = 0;
  std::string plant;
  std::istringstream(line) >> mode >> number >> plant;
  if (mode != "gpu" && mode != "peers") {
    std::cerr << "gputally-test is a part of `gputally test`; run that instead\n";
    return 2;
  }
  try {
    const cuda::Driver driver;
    Require(driver.Start());
    mode == "gpu" ? TestGpu(driver, number, plant) : TestPeers(driver, static_cast<int>(number));
    Tell("end");
  } catch (const CudaError& error) {
    Tell(error.IsBreakdown() ? "breakdown" : "error", error.what());
  }
  return 0;
}

}  // namespace
}  // namespace gputally::selftest

// NOLINTNEXTLINE(bugprone-exception-escape): the parent reports a crash.
int main() { return gputally::selftest::Main(); }
