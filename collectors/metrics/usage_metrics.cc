// Who uses the devices, and what the scheduler has handed out.

#include "metrics/metric.h"
#include "model/assessment.h"

namespace gputally {
namespace {

using Account = Ledger::Account;

Series OfAccounts(const std::function<Number(const Node&, const Gpu&, const Account&)>& value) {
  return ForEachGpu("owner", [=](const Node& node, const Gpu& gpu, auto& gpu_labels, auto& family) {
    for (const auto& [tenant, account] : node.accounting().AccountsOn(gpu)) {
      const Number number = value(node, gpu, account);
      if (!number) continue;
      Labels labels = gpu_labels;
      if (tenant.instance != kWholeGpu) {
        labels.push_back({"mig_instance", std::to_string(tenant.instance)});
      }
      for (const OwnerLabel& label : kOwnerLabels) {
        labels.push_back({label.name, tenant.owner.*label.part});
      }
      family.Add(labels, number);
    }
  });
}

// `value` takes the account, and its counters as they are to be shown now.
Series OfOwners(Number (*value)(const Account&, const Charge&)) {
  return OfAccounts([value](const Node& node, const Gpu&, const Account& account) {
    return value(account, account.Shown(node.now()));
  });
}

Series OfUsage(double Amounts::* part) {
  return {"", [part](const Node& node, FamilyBuilder& family) {
            for (const auto& [key, total] : node.accounting().usage_totals()) {
              if (!key.mig_profile.empty() && part != &Amounts::held) continue;
              family.Add({{"user", key.user},
                          {"account", key.account},
                          {"namespace", key.k8s_namespace},
                          {"mig_profile", key.mig_profile}},
                         total.amounts.*part);
            }
          }};
}

void AddState(const Node& node, const Gpu& gpu, const Labels& labels, FamilyBuilder& family) {
  if (const std::string_view state = Assess(node, gpu).metric_state; !state.empty())
    family.Add(labels + Label{"state", std::string(state)}, 1);
}

Series OfTotals(Number Accounting::GpuTotals::* part) {
  return ForEachGpu("", [part](const Node& node, const Gpu& gpu, auto& labels, auto& family) {
    family.Add(labels, node.accounting().TotalsOf(gpu).*part);
  });
}

struct PoolDevice {
  const Node& node;
  const std::string& name;
  const Balancer::Device& state;
};

Series OfDevices(double (*value)(const PoolDevice&), bool gpus_only = false) {
  return {"`pool`, `device`", [=](const Node& node, FamilyBuilder& family) {
            for (const Pool& pool : node.scheduler().pools()) {
              if (gpus_only && !pool.holds_gpus()) continue;
              for (size_t i = 0; i < pool.devices().size(); ++i) {
                const std::string& device = pool.devices()[i];
                family.Add({{"pool", pool.name()}, {"device", device}},
                           value({node, device, pool.balancer().devices()[i]}));
              }
            }
          }};
}

void AddWaitingJobs(const Node& node, FamilyBuilder& family) {
  for (const Pool& pool : node.scheduler().pools()) {
    if (!pool.holds_gpus()) continue;
    family.Add({{"pool", pool.name()}}, node.scheduler().queue().CountWaiting(pool.name()));
  }
}

}  // namespace

Section OwnerSection() {
  return {
      "Owners",
      "\"owner\" stands for those of `user`, `account`, `slurm_job`, `array_task`, `namespace`, "
      "`pod`,\n"
      "`container`, `unit` and `mig_instance` that apply. A new counter reads 0 for "
      "`owners.settle`. See\n"
      "[Owners](owners.md).",
      {Counter("owner_busy_seconds_total", "The owner's part of the GPU's busy time.",
               OfOwners([](const Account& account, const Charge& shown) {
                 return account.has_busy ? Number(shown.busy) : std::nullopt;
               })),
       Counter("owner_held_seconds_total",
               "Time with a process or an allocation on the GPU; split equally among those who "
               "share it.",
               OfOwners([](const Account&, const Charge& shown) -> Number { return shown.held; })),
       Counter("owner_energy_joules_total", "The owner's part of the board's energy.",
               OfOwners([](const Account& account, const Charge& shown) {
                 return account.has_energy ? Number(shown.joules) : std::nullopt;
               })),
       Gauge("owner_memory_bytes", "GPU memory of the owner's processes (usedGpuMemory).",
             OfOwners([](const Account& account, const Charge&) { return account.total.memory; })),
       Gauge(
           "owner_processes",
           "The owner's processes on the GPU; 0 if it is only allocated to the owner.",
           OfOwners([](const Account& account, const Charge&) { return account.total.processes; })),
       Gauge(
           "owner_allocated",
           "1 if Slurm, the job map or gputally run gave the owner the GPU; 0 if it just took it.",
           OfOwners([](const Account& account, const Charge&) {
             return Number(account.total.allocated);
           })),
       Gauge("owner_idle_memory_bytes",
             "The owner's memory if that is a tenth of the GPU's or more, and it has been idle for "
             "six intervals while another keeps the GPU busy; else 0.",
             OfAccounts(IdleMemoryOf)),
       Counter("gpu_split_seconds_total",
               "Busy time that was divided among several owners by estimate "
               "(nvmlDeviceGetProcessUtilization).",
               OfTotals(&Accounting::GpuTotals::split_seconds)),
       Counter("gpu_idle_energy_joules_total",
               "Energy used while nobody held the GPU. With the owners' it sums to the board's.",
               OfTotals(&Accounting::GpuTotals::idle_joules))}};
}

Section UsageSection() {
  return {
      "Usage",
      "The `usage_` counters are the whole node's, with those of the labels `user`, `account`,\n"
      "`namespace` and `mig_profile` that apply. They go on across restarts, and are for graphs;\n"
      "[bills](billing.md) come from the months. For the states see "
      "[Usage](usage.md#stalled-gpus).",
      {Counter("usage_held_seconds_total",
               "Held time. With `mig_profile` it is that of MIG instances, not of whole GPUs.",
               OfUsage(&Amounts::held)),
       Counter("usage_busy_seconds_total", "Busy time of whole GPUs.", OfUsage(&Amounts::busy)),
       Counter("usage_energy_joules_total", "Energy of whole GPUs.", OfUsage(&Amounts::joules)),
       Gauge("gpu_state", "What is being made of the GPU. Absent if that cannot be told.",
             ForEachGpu(Choices("state", {std::begin(kMetricStates), std::end(kMetricStates)}),
                        AddState)),
       Counter("gpu_stalled_seconds_total",
               "Busy time in which a kernel ran but computed nothing and moved no data. It needs "
               "GPM.",
               OfGpu([](const Gpu& gpu) { return gpu.stall.total(); }))}};
}

Section SchedulerSection() {
  return {
      "Scheduler",
      "`device` is a GPU's UUID, or a number. A lease counts in every pool that has its GPU. See\n"
      "[Scheduling](scheduling.md).",
      {Counter("scheduler_busy_seconds_total", "Busy time that clients reported with mark-busy.",
               OfDevices([](const PoolDevice& device) { return device.state.busy_seconds; })),
       Counter("scheduler_picks_total", "Times that next chose the device.",
               OfDevices([](const PoolDevice& device) {
                 return static_cast<double>(device.state.picks);
               })),
       Gauge("scheduler_backlog_seconds",
             "Reported busy time beyond that of the least busy device, as of the last pick.",
             OfDevices([](const PoolDevice& device) { return Seconds(device.state.backlog); })),
       Gauge("scheduler_leases", "Jobs that gputally run has put on the GPU.",
             OfDevices(
                 [](const PoolDevice& device) {
                   return static_cast<double>(
                       device.node.scheduler().leases().CountOn(device.name));
                 },
                 true)),
       Counter("scheduler_leased_seconds_total", "Time in which the GPU had at least one lease.",
               OfDevices(
                   [](const PoolDevice& device) {
                     return device.node.scheduler().leases().LeasedSeconds(device.name,
                                                                           device.node.now());
                   },
                   true)),
       Gauge("scheduler_waiting_jobs", "Jobs that wait in gputally run --wait.",
             {"`pool`", AddWaitingJobs})}};
}

}  // namespace gputally
