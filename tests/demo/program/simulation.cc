#include "demo/program/simulation.h"

#include <fmt/core.h>
#include <unistd.h>

#include <climits>
#include <ctime>
#include <filesystem>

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
    {Simulation::kStalledGpu, 1, kSlurm, 1, 0, 72, 0},
    {2, 2, kSlurm, 0.80, 0.3, 38, 15},
    {3, 2, kLogin, 0.35, 0.1, 18, 400},
    {3, 4, kLogin, 0.15, 0.1, 9, 300},
    {3, 6, kLogin, 0, 0, 24, 0},
    {3, 7, kLogin, 0.10, 0.1, 4, 200},
    {3, 9, kLogin, 0.05, 0.1, 2, 100},
    {4, 3, kPod, 0.45, 0.4, 56, 120},
    {Simulation::kIdleGpu, 5, kLogin, 0, 0, 40, 0},
    // This one stays last.
    {Simulation::kFaultyGpu, 4, kSlurm, 0.90, 0.5, 64, 0},
};

// Makes the pod's log files too.
std::string CgroupFor(const Simulation::Workload& workload, int pid, FakeNode& node) {
  if (workload.kind == kLogin) return "0::/";
  if (workload.kind == kSlurm) return InJob(pid);
  const std::string uid = fmt::format("{:08x}-0000-4000-8000-000000000000", pid);
  const std::string container = fmt::format("{:012x}{:052x}", pid, 0);
  node.AddPod("demo", fmt::format("inference-{}", pid), uid, "server", container);
  return fmt::format("0::/kubepods/pod{}/{}", uid, container);
}

std::string CommandOf(const Simulation::Workload& workload) {
  if (workload.busy == 0) return "python -m ipykernel_launcher";
  return workload.kind == kPod ? "python serve.py" : "python train.py";
}

std::string MapFileOf(int gpu, int job) { return fmt::format("jobs/{}@{}", gpu, job); }

uint64_t TicksSinceBoot() {
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  return uptime.tv_sec * sysconf(_SC_CLK_TCK);
}

void SetLoad(FakeGpu& gpu, double busy, double tensor_share) {
  const double percent = 100 * busy;
  const bool stalled = gpu.index() == Simulation::kStalledGpu;
  const double work = stalled ? 0 : busy;
  gpu.SetBusy(busy);
  gpu.SetPower(70 + 60 * busy + work * (240 + 500 * tensor_share));
  gpu.SetActivity(nvml::kGpmGraphics, percent);
  gpu.SetActivity(nvml::kGpmSm, 0.9 * percent);
  gpu.SetActivity(nvml::kGpmSmOccupancy, 0.4 * percent);
  gpu.SetActivity(nvml::kGpmTensor, tensor_share * percent);
  gpu.SetActivity(nvml::kGpmFp32, 15 * work);
  gpu.SetActivity(nvml::kGpmDram, 50 * work);
  gpu.SetActivity(nvml::kGpmPcieRx, 2000 * work);
  gpu.SetActivity(nvml::kGpmPcieTx, 300 * work);
  const auto settled_temperature = static_cast<unsigned>(35 + 40 * work);
  gpu.Update([&](Readings& readings) {
    readings.memory_utilization = static_cast<unsigned>(0.5 * percent);
    if (readings.temperature < settled_temperature) ++readings.temperature;
    if (readings.temperature > settled_temperature) --readings.temperature;
  });
}

}  // namespace

void NameAsSimulated(FakeNode& node) {
  for (FakeGpu& gpu : node.gpus()) gpu.SetText(&Readings::name, kName);
  node.SetProbeScript(
      fmt::format("exec sed 's/^name .*/name {}/' {}", kName, node.files() / "probe-report"));
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): every demo is to be the same.
Simulation::Simulation(FakeNode& node) : node_(&node), jobs_(std::size(kWorkloads)) {
  NameAsSimulated(node);
  Step();
}

void Simulation::Step() {
  FakeGpu& faulty = node_->gpu(kFaultyGpu);
  if (!faulted_ && step_ >= kFaultStep && faulty.EventRegistrations() > 0) {
    faulted_ = true;
    faulty.RaiseXid(kFaultXid);
    EndJob(jobs_.back(), INT_MAX);
  }
  double busy_sums[kGpus] = {};
  double tensor_shares[kGpus] = {};
  for (size_t i = 0; i < jobs_.size(); ++i) {
    const Workload& workload = kWorkloads[i];
    Job& job = jobs_[i];
    if (step_ >= job.until) {
      job.pid == 0 ? StartJob(workload, job) : EndJob(job, step_ + kStepsBetweenJobs);
    }
    if (job.pid == 0) continue;
    const double steadiness = workload.gpu == kStalledGpu ? 1 : 0.85;
    const double busy = workload.busy * std::uniform_real_distribution(steadiness, 1.0)(random_);
    node_->gpu(workload.gpu)
        .AddProcess({.pid = job.pid, .memory = workload.memory_gib * kGiB, .busy = busy});
    busy_sums[workload.gpu] += busy;
    tensor_shares[workload.gpu] = workload.tensor_share;
  }
  for (int gpu = 0; gpu < kGpus; ++gpu)
    SetLoad(node_->gpu(gpu), busy_sums[gpu], tensor_shares[gpu]);
  ++step_;
}

void Simulation::EndJob(Job& job, int idle_until) {
  node_->EndProcess(job.pid);
  for (int gpu = 0; gpu < kGpus; ++gpu)
    std::filesystem::remove(node_->files() / MapFileOf(gpu, job.pid));
  job = {.until = idle_until};
}

void Simulation::StartJob(const Workload& workload, Job& job) {
  job.pid = ++next_pid_;
  job.until = workload.steps == 0 ? INT_MAX
                                  : step_ + std::uniform_int_distribution(
                                                workload.steps, 2 * workload.steps)(random_);
  node_->AddProcess({.pid = job.pid,
                     .uid = kDemoUidBase + workload.user,
                     .cgroup = CgroupFor(workload, job.pid, *node_),
                     .start_time = TicksSinceBoot()});
  node_->files().Write(fmt::format("proc/{}/cmdline", job.pid), CommandOf(workload));
  if (workload.kind != kSlurm) return;
  node_->files().Write(
      MapFileOf(workload.gpu, job.pid),
      fmt::format("{} account={}\n", job.pid, workload.user == 2 ? "biology" : "physics"));
}

}  // namespace gputally
