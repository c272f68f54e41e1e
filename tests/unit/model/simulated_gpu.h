#pragma once

#include <string>
#include <utility>
#include <vector>

#include "model/node.h"
#include "sampler/timeline.h"

namespace gputally {

inline Node NodeWithOwners(LedgerOptions options) {
  if (options.labels.empty()) {
    for (const OwnerLabel& label : kOwnerLabels) options.labels.emplace_back(label.name);
  }
  Node node({.owners = std::move(options)});
  node.Advance(Time(std::chrono::hours(1)));
  return node;
}

// In simulated time, the wall clock reads what the steady one does.
inline Moment At(Time time) {
  return {time, WallTime(std::chrono::floor<Duration>(time.time_since_epoch()))};
}

// As the job map gives it.
inline Allocation MappedJob(int gpu, std::string job, int instance = kWholeGpu) {
  return {.gpu = "GPU-" + std::to_string(gpu),
          .instance = instance,
          .owner = {.user = "unknown", .slurm_job = std::move(job)},
          .source = AllocationSource::kJobMap};
}

inline void MapJobs(Node& node, const std::vector<Allocation>& jobs) {
  node.SetAllocations(AllocationSource::kJobMap, jobs, node.now());
}

inline GpuProcess ProcessOf(int pid, Owner owner, int instance = kWholeGpu) {
  return {.pid = pid,
          .instance = instance,
          .memory = 1000,
          .identity = {std::move(owner), {{.pid = pid, .start_time = 1}}}};
}

// Feeds a node as the driver child does, in simulated time. The node must outlive it.
class SimulatedGpu {
 public:
  std::vector<GpuProcess> processes;
  bool listed = true;
  double watts = 100;
  std::map<int, double> activity;  // The driver's estimate, by pid.
  Readings readings;               // More for each report.
  std::map<Reading, double> gpm;   // Rates; with none, the GPU has no GPM.
  Duration wall_offset{0};         // By how much the wall clock has been set ahead.

  SimulatedGpu(Node& node, int index)
      : node_(node), now_(node.now()), identity_{index, "GPU-" + std::to_string(index)} {
    timeline_.Observe(now_, processes, 0);
    Report();
  }

  // Lets time pass at that load, and then lists the processes.
  void Tick(double ratio, Duration length = std::chrono::seconds(1)) {
    const double seconds = Seconds(length);
    now_ += length;
    counter_ += watts * seconds;
    timeline_.Observe(now_, listed ? std::optional(processes) : std::nullopt, watts * seconds);
    observed_ += seconds;
    if (ratio > 0) AddBusy(length / 2, ratio * seconds);
  }

  // A sample whose middle was that long ago.
  void AddBusy(Duration ago, double seconds) {
    busy_ += seconds;
    timeline_.AddBusy(now_ - ago, seconds);
  }

  void Report() {
    GpuReport report{
        .identity = identity_, .readings = readings, .energy = EnergyReading{counter_}};
    for (const auto& [reading, rate] : gpm) {
      report.readings[reading] = rate * observed_;
      report.readings[Reading::kProfiled] = observed_;
    }
    report.readings[Reading::kBusy] = std::exchange(busy_, 0);
    report.readings[Reading::kObserved] = std::exchange(observed_, 0);
    if (listed) report.readings[Reading::kProcesses] = processes.size();
    const bool shared = timeline_.IsShared();
    report.usage = timeline_.Take();
    for (GpuProcess& process : report.usage.processes) {
      if (shared && activity.contains(process.pid)) process.activity = activity[process.pid];
    }
    node_.Apply(report, {now_, At(now_).wall + wall_offset});
    node_.Advance(std::max(node_.now(), now_));
  }

  void Run(int seconds, double ratio) {
    while (seconds-- > 0) {
      Tick(ratio);
      Report();
    }
  }

  // Puts processes on it at this instant, or takes them off.
  void Host(std::vector<GpuProcess> present) {
    processes = std::move(present);
    Tick(0, {});
  }

  void GoDown() {
    node_.ChangeDevices([&](Devices& devices) { devices.MarkDown(uuid()); });
  }

  Time now() const { return now_; }
  Time node_time() const { return node_.now(); }
  const std::string& uuid() const { return identity_.uuid; }
  const Gpu& gpu() const { return *node_.devices().Find(uuid()); }
  Accounting::GpuTotals totals() const { return node_.accounting().TotalsOf(gpu()); }
  const Ledger::Accounts& accounts() const { return node_.accounting().AccountsOn(gpu()); }

  // All zero for an owner without an account.
  Charge Of(const Owner& owner, int instance = kWholeGpu) const {
    const auto account = accounts().find({instance, owner});
    return account == accounts().end() ? Charge() : account->second.total;
  }

 private:
  Node& node_;
  Time now_;
  GpuIdentity identity_;
  Timeline timeline_{std::chrono::seconds(12)};
  double counter_ = 1e6;
  double busy_ = 0;
  double observed_ = 0;
};

}  // namespace gputally
