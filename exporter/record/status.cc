#include "record/status.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "model/assessment.h"
#include "model/health/verdict.h"

namespace gputally {
namespace {

Status::Whole Round(std::optional<double> value) {
  return value ? Status::Whole(std::llround(*value)) : std::nullopt;
}

template <typename T>
std::optional<T> UnlessEmpty(T value) {
  return value == T() ? std::nullopt : std::optional(std::move(value));
}

Status::Gpu StatusOfGpu(const Node& node, const Gpu& gpu, WallTime now) {
  const Assessment assessment = Assess(node, gpu);
  Status::Gpu status{.gpu = gpu.number,
                     .most_nvlinks_up = gpu.health.most_links(),
                     .uuid = gpu.identity.uuid,
                     .name = gpu.identity.name,
                     .pci_bus_id = gpu.identity.pci_bus_id,
                     .standing = std::string(NameOf(assessment.display)),
                     .up = gpu.up(),
                     .healthy = gpu.healthy(),
                     .state = UnlessEmpty(std::string(assessment.metric_state)),
                     .memory_used_bytes = Round(gpu.tally[Reading::kMemoryUsed]),
                     .memory_total_bytes = Round(gpu.tally[Reading::kMemoryTotal]),
                     .recent_busy_ratio = gpu.RecentLoad(node.now()),
                     .temperature_celsius = gpu.tally[Reading::kTemperature],
                     .power_watts = gpu.tally[Reading::kPower],
                     .held_idle_seconds = assessment.held_idle_seconds,
                     .serial = gpu.identity.serial,
                     .power_limit_watts = gpu.tally[Reading::kPowerLimit],
                     .sm_clock_hertz = gpu.tally[Reading::kSmClock],
                     .slowed_by = SlowedBy(gpu),
                     .unexplained_memory_bytes = Round(gpu.UnexplainedMemory())};
  if (const Board* board = node.devices().BoardOf(gpu)) status.last_test = board->last_test;
  for (const Weakness& weakness : node.devices().WeaknessesOf(gpu)) {
    status.weaknesses.push_back(
        {weakness.reason, Explain(weakness), RemedyFor(gpu.number, weakness), weakness.since});
  }
  for (const Trouble& trouble : TroublesOf(node, gpu, now)) {
    status.troubles.push_back(
        {trouble.title, trouble.explanation, trouble.remedy, trouble.since, trouble.owners});
  }
  for (const Reason reason : gpu.UnhealthyReasons())
    status.unhealthy_reasons.emplace_back(NameOf(reason));
  for (const Fault& fault : gpu.health.Faults()) {
    status.faults.push_back(
        {std::string(NameOf(fault.reason)), fault.detail, UnlessEmpty(fault.code), fault.since});
  }
  for (const auto* entry : OwnersOn(node, gpu)) {
    const auto& [tenant, account] = *entry;
    status.owners.push_back(
        {tenant.owner, tenant.instance, Round(account.total.processes), Round(account.total.memory),
         Round(IdleMemoryOf(node, gpu, account)),
         Seconds(node.now() - account.came.value_or(node.now())), account.total.held,
         account.has_busy ? Status::Number(account.total.busy) : std::nullopt,
         account.has_busy ? Status::Number(account.idle_seconds) : std::nullopt});
  }
  for (const Allocation& lease : node.scheduler().leases().On(gpu.identity.uuid)) {
    status.leases.push_back({node.accounting().Published(lease.owner), lease.memory,
                             lease.exclusive, Seconds(node.now() - *lease.start)});
  }
  return status;
}

Status::Pool StatusOfPool(const Node& node, const Pool& pool) {
  Status::Pool status{pool.name()};
  for (size_t i = 0; i < pool.devices().size(); ++i) {
    const Balancer::Device& device = pool.balancer().devices()[i];
    const Gpu* gpu = pool.holds_gpus() ? node.devices().Find(pool.devices()[i]) : nullptr;
    status.devices.push_back({pool.devices()[i],
                              gpu != nullptr ? std::optional(gpu->number) : std::nullopt, device.up,
                              device.busy_seconds, Seconds(device.backlog), device.picks});
  }
  return status;
}

// By GPU, and then with the most memory first.
std::vector<Status::Process> ProcessesOn(const Node& node) {
  std::vector<Status::Process> processes;
  for (const Gpu& gpu : node.devices().gpus()) {
    for (const GpuProcess& process : gpu.processes) {
      if (!node.audience().Sees(process.identity.owner)) continue;  // Only a stand-in is left.
      const std::vector<ProcessId>& lineage = process.identity.lineage;
      processes.push_back(
          {gpu.number, process.pid,
           lineage.empty() ? std::nullopt : std::optional(lineage.front().start_time),
           node.accounting().Published(process.identity.owner), Round(process.memory)});
    }
  }
  std::ranges::sort(processes, [](const Status::Process& a, const Status::Process& b) {
    return std::tie(a.gpu, b.memory_bytes, a.pid) < std::tie(b.gpu, a.memory_bytes, b.pid);
  });
  return processes;
}

}  // namespace

Status StatusOf(const Node& node, WallTime now, bool with_processes) {
  const DriverReport& driver = node.devices().driver();
  const Host& host = node.host();
  Status status{
      .driver = {std::string(NameOf(driver.status)), driver.detail,
                 node.devices().driver_up() ? std::optional(driver.version) : std::nullopt,
                 DriverHasFailed(node)},
      .pci_gpus = Round(node.devices().pci_gpus()),
      .host_memory = {Round(host.memory().physical), Round(host.memory().available),
                      Round(host.UsableMemory()), UnlessEmpty(WhyNoBudget(host))},
      .waiting_jobs = node.scheduler().queue().CountWaiting()};
  status.only_own = !node.audience().sees_all();
  status.no_gpus_because = UnlessEmpty(node.devices().WhyNoGpus());
  if (std::string doubt = DoubtAboutRecord(node.devices()); !doubt.empty()) {
    status.record_doubt = {UnlessEmpty(node.devices().record_unreadable()),
                           UnlessEmpty(node.devices().record_loss()), std::move(doubt)};
  }
  for (const Waiter& waiter : node.scheduler().queue().Waiters()) {
    status.queue.push_back({node.accounting().Published(waiter.owner), waiter.pool, waiter.job.gpus,
                            waiter.job.memory, waiter.job.exclusive,
                            Seconds(node.now() - waiter.since), waiter.kept_gpus});
  }
  for (const Pool& pool : node.scheduler().pools())
    status.pools.push_back(StatusOfPool(node, pool));
  for (const Gpu* gpu : node.devices().AllGpus())
    status.gpus.push_back(StatusOfGpu(node, *gpu, now));
  if (with_processes) status.processes = ProcessesOn(node);
  return status;
}

HealthRecord HealthRecordIn(const Status& status) {
  HealthRecord record;
  if (status.record_doubt) record.loss = status.record_doubt->lost.value_or("");
  for (const Status::Gpu& gpu : status.gpus) {
    if (gpu.uuid.empty()) continue;
    KnownGpu known{.number = gpu.gpu,
                   .uuid = gpu.uuid,
                   .name = gpu.name,
                   .pci_bus_id = gpu.pci_bus_id,
                   .most_links = gpu.most_nvlinks_up};
    for (const Status::Fault& fault : gpu.faults) {
      const auto* reason = std::ranges::find(kReasons, fault.reason, &Term<Reason>::name);
      if (reason != std::end(kReasons))
        known.faults.push_back(
            {reason->key, fault.code.value_or(0), fault.detail, fault.since_timestamp_seconds});
    }
    record.gpus.push_back(std::move(known));
  }
  return record;
}

}  // namespace gputally
