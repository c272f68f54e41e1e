#include "store/batch_json.h"

#include <utility>

#include "store/owner_json.h"

// Each row is an array. The order of its values is a stored format.
namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr double DeviceUse::* kSecondsOfUse[] = {
    &DeviceUse::present, &DeviceUse::observed, &DeviceUse::estimated, &DeviceUse::throttled,
    &DeviceUse::stalled, &DeviceUse::profiled, &DeviceUse::sm_active, &DeviceUse::tensor_active};

Json ToJson(std::optional<double> number) { return number ? Json(*number) : Json(); }
Json ToJson(WallTime time) { return time.time_since_epoch().count(); }
Json ToJson(const Amounts& amounts) { return {amounts.held, amounts.busy, amounts.joules}; }

Json ToJson(const BilledDevice& device) {
  return {device.uuid, device.number, device.name, device.instance, device.mig_profile};
}

Json ToJson(const UsageBatch::Place& place) {
  return {place.first.time_since_epoch().count(), ToJson(place.second)};
}

Json ToJson(const DeviceUse& use) {
  Json seconds = Json::array();
  for (const auto part : kSecondsOfUse) seconds.push_back(use.*part);
  return {ToJson(use.amounts), std::move(seconds), use.had_process, ToJson(use.peak_memory),
          ToJson(use.total_memory)};
}

Json ToJson(const UsageBatch::GpuTime& time) { return {time.watched, time.idle_joules}; }

Json ToJson(const JobRecord& job) {
  return {job.id,      ToJson(job.start),   ToJson(job.end),
          job.running, LabelsOf(job.owner), job.stopped_seconds};
}

template <typename Map>
Json PairsOf(const Map& map) {
  Json pairs = Json::array();
  for (const auto& [key, value] : map) pairs.push_back(Json::array({ToJson(key), ToJson(value)}));
  return pairs;
}

std::optional<double> NumberFrom(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<double>());
}

WallTime TimeFrom(const Json& json) { return WallTime(Duration(json.get<int64_t>())); }
Amounts AmountsFrom(const Json& row) { return {row.at(0), row.at(1), row.at(2)}; }

BilledDevice DeviceFrom(const Json& row) {
  return {row.at(1), row.at(0), row.at(2), row.at(3), row.at(4)};
}

UsageBatch::Place PlaceFrom(const Json& row) {
  return {Quarter(Quarters(row.at(0).get<int64_t>())), DeviceFrom(row.at(1))};
}

DeviceUse UseFrom(const Json& row) {
  DeviceUse use{.amounts = AmountsFrom(row.at(0)),
                .had_process = row.at(2),
                .peak_memory = NumberFrom(row.at(3)),
                .total_memory = NumberFrom(row.at(4))};
  for (size_t i = 0; const auto part : kSecondsOfUse) use.*part = row.at(1).at(i++);
  return use;
}

JobRecord JobFrom(const Json& row) {
  return {.id = row.at(0),
          .owner = OwnerFrom(row.at(4)),
          .start = TimeFrom(row.at(1)),
          .end = TimeFrom(row.at(2)),
          .running = row.at(3),
          .stopped_seconds = row.at(5)};
}

}  // namespace

Json BatchToJson(const UsageBatch& batch, const UsageTotals& stored) {
  Json jobs = Json::array();
  for (const auto& [id, job] : batch.jobs) {
    jobs.push_back({ToJson(job.record), PairsOf(job.uses), PairsOf(job.quarters)});
  }
  Json totals = Json::array();
  for (const auto& [key, total] : batch.totals) {
    if (const auto old = stored.find(key); old != stored.end() && old->second == total) continue;
    totals.push_back({key.user, key.account, key.k8s_namespace, key.mig_profile,
                      ToJson(total.amounts), ToJson(total.last_charged)});
  }
  return {{"jobs", std::move(jobs)},
          {"gpu_time", PairsOf(batch.gpu_times)},
          {"totals", std::move(totals)}};
}

UsageBatch BatchFromJson(const Json& json, UsageTotals stored) {
  UsageBatch batch{.totals = std::move(stored)};
  for (const Json& row : json.at("jobs")) {
    const JobRecord record = JobFrom(row.at(0));
    UsageBatch::Job& job = batch.jobs[record.id] = {record};
    for (const Json& pair : row.at(1)) job.uses[DeviceFrom(pair.at(0))] = UseFrom(pair.at(1));
    for (const Json& pair : row.at(2))
      job.quarters[PlaceFrom(pair.at(0))] = AmountsFrom(pair.at(1));
  }
  for (const Json& pair : json.at("gpu_time")) {
    batch.gpu_times[PlaceFrom(pair.at(0))] = {pair.at(1).at(0), pair.at(1).at(1)};
  }
  for (const Json& row : json.at("totals")) {
    batch.totals[{row.at(0), row.at(1), row.at(2), row.at(3)}] = {
        AmountsFrom(row.at(4)), std::chrono::floor<std::chrono::days>(TimeFrom(row.at(5)))};
  }
  return batch;
}

}  // namespace gputally
