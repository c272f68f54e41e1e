#include "control/status.h"

#include <nlohmann/json.hpp>

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

Json OrNull(std::optional<double> value) { return value ? Json(*value) : Json(); }
Json Whole(std::optional<double> value) { return value ? Json(std::llround(*value)) : Json(); }

Json LabelsOf(const Owner& owner) {
  Json json = Json::object();
  for (const OwnerLabel& label : kOwnerLabels) {
    if (!(owner.*label.part).empty()) json[std::string(label.name)] = owner.*label.part;
  }
  return json;
}

Json OwnersOn(const Node& node, const Gpu& gpu) {
  Json owners = Json::array();
  if (!node.ledger) return owners;
  for (const auto& [tenant, account] : node.ledger->AccountsOn(gpu.identity.uuid)) {
    if (!account.total.processes) continue;
    Json json = LabelsOf(tenant.owner);
    if (tenant.instance != kWholeGpu) json["mig_instance"] = tenant.instance;
    json["processes"] = Whole(account.total.processes);
    json["memory_bytes"] = Whole(account.total.memory);
    json["held_seconds"] = account.total.held;
    json["busy_seconds"] = account.has_busy ? Json(account.total.busy) : Json();
    owners.push_back(std::move(json));
  }
  return owners;
}

Json LeasesOn(const Node& node, const Gpu& gpu) {
  Json leases = Json::array();
  for (const Lease* lease : node.leases.On(gpu.identity.uuid)) {
    Json json = LabelsOf(node.ledger ? node.ledger->Published(lease->owner) : Owner());
    json["memory_bytes"] = lease->memory;
    json["exclusive"] = lease->exclusive;
    json["age_seconds"] = Seconds(node.now - lease->start);
    leases.push_back(std::move(json));
  }
  return leases;
}

Json Describe(const Node& node, const Gpu& gpu) {
  const std::vector<std::string_view> ailments = gpu.UnhealthyReasons();
  const std::optional<double> load = gpu.RecentLoad(node.now);
  return {{"gpu", gpu.number},
          {"uuid", gpu.identity.uuid},
          {"name", gpu.identity.name},
          {"up", gpu.up()},
          {"healthy", ailments.empty()},
          {"unhealthy_reasons", ailments},
          {"recent_busy_ratio", OrNull(load)},
          {"memory_used_bytes", Whole(gpu.tally[Reading::kMemoryUsed])},
          {"memory_total_bytes", Whole(gpu.tally[Reading::kMemoryTotal])},
          {"temperature_celsius", OrNull(gpu.tally[Reading::kTemperature])},
          {"power_watts", OrNull(gpu.tally[Reading::kPower])},
          {"held_idle_seconds", load && node.ledger ? Json(gpu.held_idle_seconds) : Json()},
          {"owners", OwnersOn(node, gpu)},
          {"leases", LeasesOn(node, gpu)}};
}

}  // namespace

std::string StatusJson(const Node& node) {
  int waiting = 0;
  for (const auto& [pool, jobs] : node.waiting_jobs) waiting += jobs;
  const bool up = node.driver.status == DriverStatus::kOk;
  Json json = {{"driver",
                {{"status", NameOf(node.driver.status)},
                 {"version", up ? Json(node.driver.version) : Json()},
                 {"detail", node.driver.detail}}},
               {"waiting_jobs", waiting},
               {"gpus", Json::array()}};
  for (const Gpu& gpu : node.gpus) json["gpus"].push_back(Describe(node, gpu));
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace gputally
