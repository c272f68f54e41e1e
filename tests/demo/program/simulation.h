#pragma once

#include <chrono>
#include <random>
#include <vector>

#include "fake_nvml/fake_node.h"

namespace gputally {

// Gives the GPUs a name that says so.
void NameAsSimulated(FakeNode& node);

// Plays jobs on the first eight GPUs of a node: Slurm jobs, pods and logins that come and go, a
// crowded GPU, a stalled job, a notebook that holds a GPU and never uses it, and a hardware fault.
// Not thread-safe.
class Simulation {
 public:
  static constexpr int kGpus = 8;
  static constexpr int kStalledGpu = 1;
  static constexpr int kIdleGpu = 6;
  static constexpr int kFaultyGpu = 7;
  static constexpr unsigned kFaultXid = 119;
  static constexpr int kFaultStep = 20;
  static constexpr std::chrono::seconds kStep{1};

  // Names the GPUs as simulated and starts the first jobs. The node must outlive it.
  explicit Simulation(FakeNode& node);

  // Moves on by one kStep.
  void Step();

  // What runs on one GPU.
  struct Workload;

 private:
  struct Job {
    int pid = 0;  // 0 between jobs.
    int until = 0;
  };

  void StartJob(const Workload& workload, Job& job);
  void EndJob(Job& job, int idle_until);

  FakeNode* node_;
  std::vector<Job> jobs_;  // One for each workload.
  std::minstd_rand random_;
  int step_ = 0;
  int next_pid_ = 1000;
  bool faulted_ = false;
};

}  // namespace gputally
