#include "control/status.h"

#include <nlohmann/json.hpp>

#include "base/json_number.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;


Json LabelsOf(const Owner& owner) {
  Json json = Json::object();
  for (const OwnerLabel& label : kOwnerLabels) {
    if (!(owner.*label.part).empty()) json[std::string(label.name)] = owner.*label.part;
  }
  return json;
}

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

Json Describe(const Node& node, const Gpu& gpu) {
  
  const std::optional<double> load = gpu.RecentLoad(node.now());
  return {{"gpu", gpu.number},
          {"uuid", gpu.identity.uuid},
          {"name", gpu.identity.name},
          {"up", gpu.up()},
          {"healthy", gpu.healthy()},
          {"unhealthy_reasons", NamesOf(gpu.UnhealthyReasons())},
          {"recent_busy_ratio", OrNull(load)},
          {"memory_used_bytes", WholeOrNull(gpu.tally[Reading::kMemoryUsed])},
          {"memory_total_bytes", WholeOrNull(gpu.tally[Reading::kMemoryTotal])},
          {"temperature_celsius", OrNull(gpu.tally[Reading::kTemperature])},
          {"power_watts", OrNull(gpu.tally[Reading::kPower])},
          {"held_idle_seconds", load && node.accounting().enabled() ? Json(node.accounting().TotalsOf(gpu).held_idle_seconds) : Json()},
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
  for (const Gpu& gpu : node.devices().gpus()) json["gpus"].push_back(Describe(node, gpu));
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace gputally
