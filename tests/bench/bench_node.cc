// bench_node GPUS OWNERS: a fake node for scale.py, busy if it has owners. It prints the flags that
// point gputally at it. Then, for each number on stdin, it runs that many short jobs and prints
// "done".

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <thread>

#include "base/text.h"
#include "fake_nvml/fake_node.h"
#include "support/spelling.h"

namespace gputally {
namespace {

constexpr int kJobsAtOnce = 400;

class Jobs {
 public:
  explicit Jobs(FakeNode& node) : node_(node) {}

  // Each is another Slurm job, and so another owner.
  int Start() {
    const int pid = next_pid_++;
    node_.AddProcess({.pid = pid, .uid = 61000U + pid % 20U, .cgroup = InJob(pid)});
    node_.gpus()[pid % node_.gpus().size()].AddProcess({.pid = pid, .memory = kGiB, .busy = 0.05});
    return pid;
  }

  void RunShort(int count) {
    for (; count > 0; count -= kJobsAtOnce) {
      const int first = next_pid_;
      for (int i = 0; i < std::min(count, kJobsAtOnce); ++i) Start();
      WaitUntilSeen();
      for (int pid = first; pid < next_pid_; ++pid) node_.EndProcess(pid);
    }
  }

 private:
  // A list has been dealt with once the next is asked for.
  void WaitUntilSeen() {
    constexpr Function kList = Function::kDeviceGetComputeRunningProcesses_v3;
    std::vector<uint64_t> before;
    for (const FakeGpu& gpu : node_.gpus()) before.push_back(gpu.Calls(kList));
    for (size_t i = 0; i < before.size(); ++i) {
      while (node_.gpus()[i].Calls(kList) < before[i] + 2) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      }
    }
  }

  FakeNode& node_;
  int next_pid_ = 1000;
};

void Run(int gpus, int owners) {
  FakeNode node({.gpus = gpus});
  for (FakeGpu& gpu : node.gpus()) gpu.SetBusy(owners > 0 ? 0.7 : 0);
  Jobs jobs(node);
  for (int i = 0; i < owners; ++i) jobs.Start();
  for (const auto& [key, value] : node.Settings()) {
    std::cout << AsFlag(key, value) << ' ';
  }
  std::cout << "--control.socket=" << node.files() / "gputally.sock" << '\n' << std::flush;
  for (int count = 0; std::cin >> count;) {
    jobs.RunShort(count);
    std::cout << "done\n" << std::flush;
  }
}

}  // namespace
}  // namespace gputally

int main(int argc, char** argv) try {
  const auto gpus = argc == 3 ? gputally::ParseNumber<int>(argv[1]) : std::nullopt;
  const auto owners = argc == 3 ? gputally::ParseNumber<int>(argv[2]) : std::nullopt;
  if (!owners || gpus < 1) throw std::invalid_argument("usage: bench_node GPUS OWNERS");
  gputally::Run(*gpus, *owners);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
