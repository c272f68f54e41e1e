#include "metrics/dcgm_rows.h"

#include <map>
#include <set>
#include <string>

namespace gputally {
namespace {

// A pod's container, as an owner with no other parts.
Owner PodOf(const Owner& owner) {
  return {.k8s_namespace = owner.k8s_namespace, .pod = owner.pod, .container = owner.container};
}

bool IsInPod(const Owner& owner) { return !owner.pod.empty() || !owner.k8s_namespace.empty(); }

void Add(std::optional<double>& sum, std::optional<double> more) {
  if (more) sum = sum.value_or(0) + *more;
}

struct Holders {
  std::map<Owner, PodUse> pods;
  std::set<std::string> jobs;
};

Holders HoldersOf(const Node& node, const Gpu& gpu, int instance) {
  Holders holders;
  double all_busy = 0;
  for (const auto& [tenant, account] : node.accounting().AccountsOn(gpu)) {
    if (tenant.instance != instance || !account.total.processes) continue;
    const Owner& owner = tenant.owner;
    all_busy += account.busy_ratio.value_or(0);
    if (!owner.slurm_job.empty()) holders.jobs.insert(owner.slurm_job);
    if (!IsInPod(owner)) continue;
    PodUse& use = holders.pods[PodOf(owner)];
    Add(use.busy, account.busy_ratio);
    Add(use.memory, account.total.processes == 0 ? 0 : account.total.memory);
  }
  for (auto& [pod, use] : holders.pods) {
    if (!use.busy) continue;
    use.part = all_busy > 0 ? *use.busy / all_busy : 1 / static_cast<double>(holders.pods.size());
  }
  // The accounts tell nothing of the present while the GPU's processes are unknown.
  if (gpu.tally[Reading::kProcesses]) return holders;
  for (const Allocation& allocation : node.accounting().AllocationsOn(gpu)) {
    if (allocation.instance != instance) continue;
    const Owner owner = node.accounting().Published(allocation.owner);
    if (!owner.slurm_job.empty()) holders.jobs.insert(owner.slurm_job);
    if (IsInPod(owner)) holders.pods.try_emplace(PodOf(owner));
  }
  return holders;
}

void AddRows(const Node& node, const Gpu& gpu, int id, const MigInstance* instance,
             std::vector<DcgmRow>& rows) {
  const std::string number = std::to_string(gpu.number);
  const Labels device = {{"gpu", number},
                         {"UUID", gpu.identity.uuid},
                         {"pci_bus_id", gpu.identity.pci_bus_id},
                         // dcgm-exporter makes this from the index, not from the device's minor.
                         {"device", "nvidia" + number},
                         {"modelName", gpu.identity.name},
                         {"GPU_I_PROFILE", instance != nullptr ? instance->profile : ""},
                         {"GPU_I_ID", instance != nullptr ? std::to_string(id) : ""},
                         {"Hostname", node.host().name()},
                         {"hostname", node.host().name()},
                         {"DCGM_FI_DRIVER_VERSION", node.devices().driver().version}};
  auto [pods, jobs] = HoldersOf(node, gpu, id);
  // An empty label is left out.
  if (pods.empty()) pods.try_emplace({});
  if (jobs.empty()) jobs.emplace();
  for (const auto& [pod, use] : pods) {
    DcgmRow& row = rows.emplace_back(DcgmRow{&gpu, instance});
    if (pods.size() > 1) row.pod_use = use;
    const Labels labels = device + Label{"container", pod.container} +
                          Label{"namespace", pod.k8s_namespace} + Label{"pod", pod.pod};
    for (const std::string& job : jobs) row.copies.push_back(labels + Label{"hpc_job", job});
  }
}

}  // namespace

std::vector<DcgmRow> DcgmRows(const Node& node) {
  std::vector<DcgmRow> rows;
  for (const Gpu& gpu : node.devices().gpus()) {
    if (gpu.instances.empty()) AddRows(node, gpu, kWholeGpu, nullptr, rows);
    for (const auto& [id, instance] : gpu.instances) {
      AddRows(node, gpu, id, &instance, rows);
    }
  }
  return rows;
}

}  // namespace gputally
