#include "metrics/dcgm_rows.h"

#include <set>
#include <string>

namespace gputally {
namespace {

struct Holders {
  const Owner* pod = nullptr;  // dcgm-exporter names one at most; this has been there longest.
  std::set<std::string> jobs;
};

Holders HoldersOf(const Node& node, const Gpu& gpu, int instance) {
  Holders holders;
  Time pod_since = Time::max();
  for (const auto& [tenant, account] : node.accounting().AccountsOn(gpu)) {
    if (tenant.instance != instance || !account.total.processes) continue;
    const Owner& owner = tenant.owner;
    if (!owner.slurm_job.empty()) holders.jobs.insert(owner.slurm_job);
    const bool in_pod = !owner.pod.empty() || !owner.k8s_namespace.empty();
    if (in_pod && account.shown_from < pod_since) {
      holders.pod = &owner;
      pod_since = account.shown_from;
    }
  }
  return holders;
}

DcgmRow RowOf(const Node& node, const Gpu& gpu, int id, const MigInstance* instance) {
  const std::string number = std::to_string(gpu.number);
  Labels labels = {{"gpu", number},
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
  const auto [pod, jobs] = HoldersOf(node, gpu, id);
  if (pod != nullptr) {
    labels = std::move(labels) + Label{"container", pod->container} +
             Label{"namespace", pod->k8s_namespace} + Label{"pod", pod->pod};
  }
  DcgmRow row{&gpu, instance};
  for (const std::string& job : jobs) row.copies.push_back(labels + Label{"hpc_job", job});
  if (jobs.empty()) row.copies.push_back(std::move(labels));
  return row;
}

}  // namespace

std::vector<DcgmRow> DcgmRows(const Node& node) {
  std::vector<DcgmRow> rows;
  for (const Gpu& gpu : node.devices().gpus()) {
    if (gpu.instances.empty()) rows.push_back(RowOf(node, gpu, kWholeGpu, nullptr));
    for (const auto& [id, instance] : gpu.instances) {
      rows.push_back(RowOf(node, gpu, id, &instance));
    }
  }
  return rows;
}

}  // namespace gputally
