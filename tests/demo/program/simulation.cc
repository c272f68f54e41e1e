#include "demo/program/simulation.h"

#include <fmt/core.h>

#include <climits>

#include "demo/program/users.h"
#include "support/spelling.h"

namespace gputally {

struct Simulation::Workload {
  enum class Kind { kLogin, kSlurm, kPod };

  int gpu;
  uid_t user;
  Kind kind;
  double busy;
  double tensor_share;
  uint64_t memory_gib;
  int steps;  // A job lasts between this long and twice as long; 0 is for ever.
};

namespace {

using enum Simulation::Workload::Kind;

constexpr std::string_view kName = "Simulated H100";
constexpr int kStepsBetweenJobs = 10;

constexpr Simulation::Workload kWorkloads[] = {
    {0, 1, kSlurm, 0.98, 0.6, 72, 600},
    {1, 1, kSlurm, 0.95, 0.6, 72, 300},
    {2, 2, kSlurm, 0.80, 0.3, 38, 15},
    {3, 2, kSlurm, 0.60, 0.1, 20, 40},
    {4, 3, kPod, 0.45, 0.4, 56, 120},
    {5, 4, kLogin, 0.30, 0.0, 6, 25},
    {Simulation::kIdleGpu, 5, kLogin, 0, 0, 40, 0},
    {Simulation::kFaultyGpu, 4, kSlurm, 0.90, 0.5, 64, 0},
};

void NameAsSimulated(FakeNode& node) {
  for (FakeGpu& gpu : node.gpus()) gpu.SetText(&Readings::name, kName);
  node.SetProbeScript(
      fmt::format("exec sed 's/^name .*/name {}/' {}", kName, node.files() / "probe-report"));
}

// Makes the pod's log files too.
std::string CgroupFor(const Simulation::Workload& workload, int pid, FakeNode& node) {
  if (workload.kind == kLogin) return "0::/";
  if (workload.kind == kSlurm) return InJob(pid);
  const std::string uid = fmt::format("{:08x}-0000-4000-8000-000000000000", pid);
  const std::string container = fmt::format("{:012x}{:052x}", pid, 0);
  node.AddPod("demo", fmt::format("inference-{}", pid), uid, "server", container);
  return fmt::format("0::/kubepods/pod{}/{}", uid, container);
}

void SetLoad(FakeGpu& gpu, double busy, double tensor_share) {
  const double percent = 100 * busy;
  gpu.SetBusy(busy);
  gpu.SetPower(70 + busy * (300 + 500 * tensor_share));
  gpu.SetActivity(nvml::kGpmGraphics, percent);
  gpu.SetActivity(nvml::kGpmSm, 0.9 * percent);
  gpu.SetActivity(nvml::kGpmSmOccupancy, 0.4 * percent);
  gpu.SetActivity(nvml::kGpmTensor, tensor_share * percent);
  gpu.SetActivity(nvml::kGpmFp32, 0.15 * percent);
  gpu.SetActivity(nvml::kGpmDram, 0.5 * percent);
  gpu.SetActivity(nvml::kGpmPcieRx, 2000 * busy);
  gpu.SetActivity(nvml::kGpmPcieTx, 300 * busy);
  const auto settled_temperature = static_cast<unsigned>(35 + 40 * busy);
  gpu.Update([&](Readings& readings) {
    readings.memory_utilization = static_cast<unsigned>(0.5 * percent);
    if (readings.temperature < settled_temperature) ++readings.temperature;
    if (readings.temperature > settled_temperature) --readings.temperature;
  });
}

}  // namespace

// NOLINTNEXTLINE(bugprone-random-generator-seed): every demo is to be the same.
Simulation::Simulation(FakeNode& node) : node_(&node), jobs_(kGpus) {
  NameAsSimulated(node);
  Step();
}

void Simulation::Step() {
  FakeGpu& faulty = node_->gpu(kFaultyGpu);
  if (!faulted_ && step_ >= kFaultStep && faulty.EventRegistrations() > 0) {
    faulted_ = true;
    faulty.RaiseXid(kFaultXid);
    node_->EndProcess(jobs_[kFaultyGpu].pid);
    jobs_[kFaultyGpu] = {.until = INT_MAX};
  }
  for (const Workload& workload : kWorkloads) {
    Job& job = jobs_[workload.gpu];
    if (step_ >= job.until && job.pid == 0) {
      StartJob(workload, job);
    } else if (step_ >= job.until) {
      node_->EndProcess(job.pid);
      job = {.until = step_ + kStepsBetweenJobs};
    }
    const double busy =
        job.pid == 0 ? 0 : workload.busy * std::uniform_real_distribution(0.85, 1.0)(random_);
    FakeGpu& gpu = node_->gpu(workload.gpu);
    if (job.pid != 0) {
      gpu.AddProcess({.pid = job.pid, .memory = workload.memory_gib * kGiB, .busy = busy});
    }
    SetLoad(gpu, busy, workload.tensor_share);
  }
  ++step_;
}

void Simulation::StartJob(const Workload& workload, Job& job) {
  job.pid = ++next_pid_;
  job.until = workload.steps == 0 ? INT_MAX
                                  : step_ + std::uniform_int_distribution(
                                                workload.steps, 2 * workload.steps)(random_);
  node_->AddProcess({.pid = job.pid,
                     .uid = kDemoUidBase + workload.user,
                     .cgroup = CgroupFor(workload, job.pid, *node_)});
}

}  // namespace gputally
