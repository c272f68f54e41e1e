#include "store/batch_json.h"

#include <utility>

#include "record/json.h"
#include "store/usage_rows.h"

// Each row is an array. The order of its values is a stored format.
namespace gputally {
namespace {

using Json = nlohmann::ordered_json;

constexpr double DeviceUse::* kSecondsOfUse[] = {
    &DeviceUse::present,      &DeviceUse::observed,      &DeviceUse::estimated,
    &DeviceUse::throttled,    &DeviceUse::stalled,       &DeviceUse::profiled,
    &DeviceUse::sm_active,    &DeviceUse::tensor_active, &DeviceUse::gpu_busy,
    &DeviceUse::power_capped, &DeviceUse::overheated,    &DeviceUse::power_braked};
// Later ones may be left out at the end of the array, and are then 0.
constexpr size_t kRequiredSeconds = 8;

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
  while (seconds.size() > kRequiredSeconds && seconds.back() == 0)
    seconds.erase(seconds.size() - 1);
  return {ToJson(use.amounts), std::move(seconds), use.had_process, ToJson(use.peak_memory),
          ToJson(use.total_memory)};
}

Json ToJson(const UsageBatch::GpuTime& time) { return {time.watched, time.idle_joules}; }

Json ToJson(const JobRecord& job) {
  return {job.id,      ToJson(job.start),   ToJson(job.end),
          job.running, LabelsOf(job.owner), job.stopped_seconds};
}

Json ToJson(const Interval& interval) { return {ToJson(interval.from), ToJson(interval.to)}; }
Json ToJson(const MonthItem& item) {
  return {item.user, item.account, item.k8s_namespace, item.model, item.mig_profile, item.idle};
}

Json ToJson(const Moment& moment) {
  return {MicrosecondsSinceBoot(moment.steady), ToJson(moment.wall)};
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
  const size_t count = std::clamp(row.at(1).size(), kRequiredSeconds, std::size(kSecondsOfUse));
  for (size_t i = 0; i < count; ++i) use.*kSecondsOfUse[i] = row.at(1).at(i);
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

Interval IntervalFrom(const Json& row) { return {TimeFrom(row.at(0)), TimeFrom(row.at(1))}; }
MonthItem ItemFrom(const Json& row) {
  return {row.at(0), row.at(1), row.at(2), row.at(3), row.at(4), row.at(5)};
}

Moment MomentFrom(const Json& row) {
  return {Time(Duration(row.at(0).get<int64_t>())), TimeFrom(row.at(1))};
}

// Each of these keys is there only if the batch has something for it.
void AddOptionalKeys(const UsageBatch& batch, Json& json) {
  for (const auto& [key, amounts] : batch.unsettled)
    json["unsettled"].push_back({key.first, key.second, ToJson(amounts)});
  for (const auto& [id, line] : batch.months.lines) {
    json["lines"].push_back({MonthName(id.month), id.record, id.number, ToJson(line.item),
                             ToJson(line.amounts), ToJson(line.last_charged), line.expired});
  }
  for (const auto& [job, record, item, time, amounts] : batch.months.waiting)
    json["waiting"].push_back({job, record, ToJson(item), ToJson(time), ToJson(amounts)});
  for (const Gap& gap : batch.gaps)
    json["gaps"].push_back(
        {static_cast<int>(gap.kind), ToJson(gap.from), ToJson(gap.to), gap.gpus});
  for (const Redating& redating : batch.redatings)
    json["redatings"].push_back({ToJson(redating.wrong), redating.by.count()});
  if (const std::optional<LastBill>& last = batch.last_bill)
    json["last_bill"] = {last->boot_id, ToJson(last->end), last->unanswered.count(), last->gpus};
  if (const std::optional<ClockState>& clock = batch.clock) {
    json["clock"] = {clock->boot_id, ToJson(clock->last), ToJson(clock->first),
                     clock->ahead_since ? ToJson(*clock->ahead_since) : Json()};
    for (const Interval& leap : clock->leaps) json["leaps"].push_back(ToJson(leap));
  }
}

void ReadOptionalKeys(const Json& json, UsageBatch& batch) {
  const auto rows = [&](const char* key) { return json.value(key, Json::array()); };
  for (const Json& row : rows("unsettled")) {
    batch.unsettled[{row.at(0).get<JobId>(), row.at(1).get<std::string>()}] =
        AmountsFrom(row.at(2));
    if (const auto job = batch.jobs.find(row.at(0)); job != batch.jobs.end())
      job->second.record.settled = false;
  }
  for (const Json& row : rows("lines")) {
    if (const std::optional<Month> month = ParseMonth(row.at(0).get<std::string>())) {
      batch.months.lines[{*month, row.at(1), row.at(2)}] = {
          ItemFrom(row.at(3)), AmountsFrom(row.at(4)), TimeFrom(row.at(5)), row.at(6)};
    }
  }
  for (const Json& row : rows("waiting")) {
    batch.months.waiting.push_back(
        {row.at(0), row.at(1), ItemFrom(row.at(2)), TimeFrom(row.at(3)), AmountsFrom(row.at(4))});
  }
  for (const Json& row : rows("gaps")) {
    const auto kind = std::min(row.at(0).get<size_t>(), std::size(kGapNames) - 1);
    batch.gaps.push_back(
        {static_cast<Gap::Kind>(kind), TimeFrom(row.at(1)), TimeFrom(row.at(2)), row.at(3)});
  }
  for (const Json& row : rows("redatings"))
    batch.redatings.push_back({IntervalFrom(row.at(0)), Duration(row.at(1).get<int64_t>())});
  if (const Json row = rows("last_bill"); !row.empty()) {
    batch.last_bill =
        LastBill{row.at(0), MomentFrom(row.at(1)), Duration(row.at(2).get<int64_t>()), row.at(3)};
  }
  if (const Json row = rows("clock"); !row.empty()) {
    ClockState& clock =
        batch.clock.emplace(ClockState{row.at(0), MomentFrom(row.at(1)), TimeFrom(row.at(2))});
    if (!row.at(3).is_null()) clock.ahead_since = TimeFrom(row.at(3));
    for (const Json& leap : rows("leaps")) clock.leaps.push_back(IntervalFrom(leap));
  }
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
  Json json = {{"jobs", std::move(jobs)},
               {"gpu_time", PairsOf(batch.gpu_times)},
               {"totals", std::move(totals)}};
  AddOptionalKeys(batch, json);
  return json;
}

UsageBatch BatchFromJson(const Json& json, UsageTotals stored) {
  UsageBatch batch{.totals = std::move(stored)};
  for (const Json& row : json.at("jobs")) {
    const JobRecord record = JobFrom(row.at(0));
    UsageBatch::JobUsage& job = batch.jobs[record.id] = {record};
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
  ReadOptionalKeys(json, batch);
  return batch;
}

}  // namespace gputally
