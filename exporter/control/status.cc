#include "control/status.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "base/json_number.h"
#include "model/gpu_state.h"
#include "model/standing.h"
#include "store/owner_json.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

Json OwnersJson(const Node& node, const Gpu& gpu) {
  Json owners = Json::array();
  for (const auto* entry : OwnersOn(node, gpu)) {
    const auto& [tenant, account] = *entry;
    Json json = LabelsOf(tenant.owner);
    if (tenant.instance != kWholeGpu) json["mig_instance"] = tenant.instance;
    json["processes"] = WholeOrNull(account.total.processes);
    json["memory_bytes"] = WholeOrNull(account.total.memory);
    json["present_seconds"] = Seconds(node.now() - account.came.value_or(node.now()));
    json["held_seconds"] = account.total.held;
    json["busy_seconds"] = account.has_busy ? Json(account.total.busy) : Json();
    json["idle_seconds"] = account.has_busy ? Json(account.idle_seconds) : Json();
    json["idle_memory_bytes"] = WholeOrNull(IdleMemoryOf(node, gpu, account));
    owners.push_back(std::move(json));
  }
  return owners;
}

Json LeasesOn(const Node& node, const Gpu& gpu) {
  Json leases = Json::array();
  for (const Allocation& lease : node.scheduler().leases().On(gpu.identity.uuid)) {
    Json json = LabelsOf(node.accounting().Published(lease.owner));
    json["memory_bytes"] = lease.memory;
    json["exclusive"] = lease.exclusive;
    json["age_seconds"] = Seconds(node.now() - *lease.start);
    leases.push_back(std::move(json));
  }
  return leases;
}

Json FaultsOf(const Gpu& gpu) {
  Json faults = Json::array();
  for (const Fault& fault : gpu.health.Faults()) {
    faults.push_back({{"reason", NameOf(fault.reason)},
                      {"code", fault.code == 0 ? Json() : Json(fault.code)},
                      {"detail", fault.detail},
                      {"since_timestamp_seconds", UnixSeconds(fault.since)}});
  }
  return faults;
}

Json TroublesJson(const Node& node, const Gpu& gpu, WallTime now) {
  Json troubles = Json::array();
  for (const Trouble& trouble : TroublesOf(node, gpu, now)) {
    Json owners = Json::array();
    for (const Owner& owner : trouble.owners) owners.push_back(LabelsOf(owner));
    troubles.push_back({{"title", trouble.title},
                        {"explanation", trouble.explanation},
                        {"remedy", trouble.remedy},
                        {"since_timestamp_seconds", UnixSeconds(trouble.since)},
                        {"owners", owners}});
  }
  return troubles;
}

Json ProcessesJson(const Node& node) {
  Json processes = Json::array();
  for (const Gpu& gpu : node.devices().gpus()) {
    std::vector<GpuProcess> sorted = gpu.processes;
    std::ranges::sort(sorted, [](const GpuProcess& a, const GpuProcess& b) {
      return std::tie(b.memory, a.pid) < std::tie(a.memory, b.pid);
    });
    for (const GpuProcess& process : sorted) {
      const std::vector<ProcessId>& lineage = process.identity.lineage;
      processes.push_back(
          {{"gpu", gpu.number},
           {"pid", process.pid},
           {"start_ticks", lineage.empty() ? Json() : Json(lineage.front().start_time)},
           {"owner", LabelsOf(node.accounting().Published(process.identity.owner))},
           {"memory_bytes", WholeOrNull(process.memory)}});
    }
  }
  return processes;
}

Json QueueJson(const Node& node) {
  Json queue = Json::array();
  for (const Waiter& waiter : node.scheduler().queue().Waiters()) {
    queue.push_back({{"owner", LabelsOf(node.accounting().Published(waiter.owner))},
                     {"pool", waiter.pool},
                     {"gpus", waiter.job.gpus},
                     {"memory_bytes", waiter.job.memory},
                     {"exclusive", waiter.job.exclusive},
                     {"waiting_seconds", Seconds(node.now() - waiter.since)},
                     {"kept_gpus", waiter.kept_gpus}});
  }
  return queue;
}

Json PoolsJson(const Node& node) {
  Json pools = Json::array();
  for (const Pool& pool : node.scheduler().pools()) {
    Json devices = Json::array();
    for (size_t i = 0; i < pool.devices().size(); ++i) {
      const Balancer::Device& device = pool.balancer().devices()[i];
      const Gpu* gpu = pool.holds_gpus() ? node.devices().Find(pool.devices()[i]) : nullptr;
      devices.push_back({{"device", pool.devices()[i]},
                         {"gpu", gpu != nullptr ? Json(gpu->number) : Json()},
                         {"up", device.up},
                         {"busy_seconds", device.busy_seconds},
                         {"picks", device.picks},
                         {"backlog_seconds", Seconds(device.backlog)}});
    }
    pools.push_back({{"name", pool.name()}, {"devices", devices}});
  }
  return pools;
}

Json HostMemoryJson(const Host& host) {
  return {{"physical_bytes", WholeOrNull(host.memory().physical)},
          {"available_bytes", WholeOrNull(host.memory().available)},
          {"usable_bytes", WholeOrNull(host.UsableMemory())},
          {"usable_unknown_because", host.UsableMemory() ? Json() : Json(WhyNoBudget(host))}};
}

Json Describe(const Node& node, const Gpu& gpu, WallTime now) {
  const std::optional<double> load = gpu.RecentLoad(node.now());
  const std::optional<GpuState> state = StateOf(node, gpu);
  return {{"gpu", gpu.number},
          {"uuid", gpu.identity.uuid},
          {"name", gpu.identity.name},
          {"pci_bus_id", gpu.identity.pci_bus_id},
          {"up", gpu.up()},
          {"healthy", gpu.healthy()},
          {"state", state ? Json(NameOf(*state)) : Json()},
          {"standing", NameOf(StandingOf(node, gpu))},
          {"troubles", TroublesJson(node, gpu, now)},
          {"unhealthy_reasons", NamesOf(gpu.UnhealthyReasons())},
          {"faults", FaultsOf(gpu)},
          {"most_nvlinks_up", gpu.most_links},
          {"recent_busy_ratio", OrNull(load)},
          {"memory_used_bytes", WholeOrNull(gpu.tally[Reading::kMemoryUsed])},
          {"memory_total_bytes", WholeOrNull(gpu.tally[Reading::kMemoryTotal])},
          {"temperature_celsius", OrNull(gpu.tally[Reading::kTemperature])},
          {"power_watts", OrNull(gpu.tally[Reading::kPower])},
          {"held_idle_seconds", load && node.accounting().enabled()
                                    ? Json(node.accounting().TotalsOf(gpu).held_idle_seconds)
                                    : Json()},
          {"owners", OwnersJson(node, gpu)},
          {"leases", LeasesOn(node, gpu)}};
}

}  // namespace

std::string StatusJson(const Node& node, WallTime now, bool with_processes) {
  const bool up = node.devices().driver().status == DriverStatus::kOk;
  Json json = {{"driver",
                {{"status", NameOf(node.devices().driver().status)},
                 {"version", up ? Json(node.devices().driver().version) : Json()},
                 {"detail", node.devices().driver().detail},
                 {"failed", DriverHasFailed(node)}}},
               {"pci_gpus", WholeOrNull(node.devices().pci_gpus())},
               {"host_memory", HostMemoryJson(node.host())},
               {"waiting_jobs", node.scheduler().queue().CountWaiting()},
               {"queue", QueueJson(node)},
               {"pools", PoolsJson(node)},
               {"gpus", Json::array()}};
  if (with_processes) json["processes"] = ProcessesJson(node);
  for (const Gpu* gpu : node.devices().AllGpus()) json["gpus"].push_back(Describe(node, *gpu, now));
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

HealthRecord RecordInStatus(const std::string& status) {
  HealthRecord record;
  const Json json = Json::parse(status);
  for (const Json& gpu : json.at("gpus")) {
    KnownGpu known{.number = gpu.at("gpu"),
                   .uuid = gpu.at("uuid"),
                   .name = gpu.at("name"),
                   .pci_bus_id = gpu.at("pci_bus_id"),
                   .most_links = gpu.at("most_nvlinks_up")};
    for (const Json& fault : gpu.at("faults")) {
      const auto* reason =
          std::ranges::find(kReasons, fault.at("reason").get<std::string>(), &Term<Reason>::name);
      if (reason == std::end(kReasons)) continue;
      known.faults.push_back(
          {reason->key, fault.at("code").is_null() ? 0 : fault.at("code").get<int>(),
           fault.at("detail"), FromUnixSeconds(fault.at("since_timestamp_seconds"))});
    }
    if (!known.uuid.empty()) record.gpus.push_back(std::move(known));
  }
  return record;
}

}  // namespace gputally
