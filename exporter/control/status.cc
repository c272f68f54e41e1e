#include "control/status.h"

#include <nlohmann/json.hpp>

#include "base/json_number.h"
#include "model/gpu_state.h"
#include "supervisor/owner_json.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

Json OwnersOn(const Node& node, const Gpu& gpu) {
  Json owners = Json::array();
  for (const auto& [tenant, account] : node.accounting().AccountsOn(gpu)) {
    if (!account.total.processes) continue;
    Json json = LabelsOf(tenant.owner);
    if (tenant.instance != kWholeGpu) json["mig_instance"] = tenant.instance;
    json["processes"] = WholeOrNull(account.total.processes);
    json["memory_bytes"] = WholeOrNull(account.total.memory);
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

Json Describe(const Node& node, const Gpu& gpu) {
  const std::optional<double> load = gpu.RecentLoad(node.now());
  const std::optional<GpuState> state = StateOf(node, gpu);
  return {{"gpu", gpu.number},
          {"uuid", gpu.identity.uuid},
          {"name", gpu.identity.name},
          {"pci_bus_id", gpu.identity.pci_bus_id},
          {"up", gpu.up()},
          {"healthy", gpu.healthy()},
          {"state", state ? Json(NameOf(*state)) : Json()},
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
          {"owners", OwnersOn(node, gpu)},
          {"leases", LeasesOn(node, gpu)}};
}

}  // namespace

std::string StatusJson(const Node& node) {
  const bool up = node.devices().driver().status == DriverStatus::kOk;
  Json json = {{"driver",
                {{"status", NameOf(node.devices().driver().status)},
                 {"version", up ? Json(node.devices().driver().version) : Json()},
                 {"detail", node.devices().driver().detail}}},
               {"waiting_jobs", node.scheduler().queue().CountWaiting()},
               {"gpus", Json::array()}};
  for (const Gpu* gpu : node.devices().AllGpus()) json["gpus"].push_back(Describe(node, *gpu));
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
