#include "control/usage_json.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_number.h"
#include "control/event_json.h"
#include "store/owner_json.h"

namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

std::string OneLine(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::optional<double> Ratio(double part, double whole) {
  return whole > 0 ? std::optional(std::min(1.0, part / whole)) : std::nullopt;
}

// A MIG instance has neither busy time nor energy of its own.
void AddAmounts(Json& json, const Amounts& amounts, bool is_instance) {
  json["held_seconds"] = amounts.held;
  json["busy_seconds"] = is_instance ? Json() : Json(amounts.busy);
  json["energy_joules"] = is_instance ? Json() : Json(amounts.joules);
}

Json UseJson(const BilledDevice& device, const DeviceUse& use) {
  const bool is_instance = device.instance != kWholeGpu;
  Json json = {{"gpu", device.number},
               {"uuid", device.uuid},
               {"name", device.name},
               {"mig_instance", is_instance ? Json(device.instance) : Json()},
               {"mig_profile", is_instance ? Json(device.mig_profile) : Json()}};
  AddAmounts(json, use.amounts, is_instance);
  // The first reading may reach back to before the job, when the GPU was idle.
  const double profiled = std::min(use.profiled, use.present);
  json.update(Json{{"present_seconds", use.present},
                   {"observed_seconds", std::min(use.observed, use.present)},
                   {"busy_ratio", OrNull(Ratio(use.amounts.busy, use.observed))},
                   {"estimated_busy_seconds", use.estimated},
                   {"stalled_seconds", std::min(use.stalled, use.present)},
                   {"throttled_seconds", std::min(use.throttled, use.present)},
                   {"had_process", use.had_process},
                   {"peak_memory_bytes", WholeOrNull(use.peak_memory)},
                   {"memory_total_bytes", WholeOrNull(use.total_memory)},
                   {"sole_profiled_seconds", profiled},
                   {"sm_active_ratio", OrNull(Ratio(use.sm_active, profiled))},
                   {"tensor_active_ratio", OrNull(Ratio(use.tensor_active, profiled))}});
  return json;
}

}  // namespace

std::string ReportJson(const Report& report, bool is_current) {
  // Row by row, since a tree of them all would take many times the memory of its text.
  std::string rows;
  for (const Report::Row& row : report.rows) {
    Json json = Json::object();
    for (size_t i = 0; i < report.keys.size(); ++i) json[report.keys[i]] = row.values[i];
    const bool is_instance = !json.value(kMigProfileKey, "").empty();
    AddAmounts(json, row.amounts, is_instance);
    json["idle_seconds"] =
        is_instance ? Json() : Json(std::max(0.0, row.amounts.held - row.amounts.busy));
    json["jobs"] = row.jobs;
    if (!rows.empty()) rows += ',';
    rows += OneLine(json);
  }
  return fmt::format(
      R"({{"keys":{},"unobserved_seconds":{},"dropped_seconds":{},"current":{},"rows":[{}]}})",
      OneLine(report.keys), report.unobserved_seconds, report.dropped_seconds, is_current, rows);
}

Json ReceiptJson(const Receipt& receipt) {
  Json gpus = Json::array();
  for (const auto& [device, use] : receipt.uses) gpus.push_back(UseJson(device, use));
  return {{"owner", LabelsOf(receipt.job.owner)},
          {"start_timestamp_seconds", UnixSeconds(receipt.job.start)},
          {"end_timestamp_seconds", UnixSeconds(receipt.job.end)},
          {"running", receipt.job.running},
          {"stopped_seconds", receipt.job.stopped_seconds},
          {"gpus", gpus},
          {"events", Json::parse(EventsJson(receipt.events))}};
}

std::string ReceiptReply(const std::optional<Receipt>& receipt, bool is_current,
                         double lag_seconds) {
  return OneLine({{"current", is_current},
                  {"lag_seconds", lag_seconds},
                  {"receipt", receipt ? ReceiptJson(*receipt) : Json()}});
}

}  // namespace gputally
